"""What a run or a sweep would do, found without a policy or a simulator."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.config.command_line import sweep_of
from galahad.config.compose import compose
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import Plan, most_steps, plan_of, skipped_lines
from galahad.records.run import open_run
from galahad.records.schema import Attempt, Episode, Identity

MAX_SWITCHES_SHOWN = 100
MAX_SWEEP_EPISODES = 300_000
"""A sweep is run one job at a time, but here all its plans are in memory together."""


@dataclass(frozen=True)
class SweepPlan:
    """The plans of a sweep's jobs."""

    jobs: dict[str, Plan]
    """By the job's number and swept overrides, such as "0 policy=obedient"."""

    @property
    def episodes(self) -> list[Episode]:
        return [episode for job in self.jobs.values() for episode in job.episodes]

    @property
    def skipped(self) -> dict[str, str]:
        """The tasks that any job leaves out, each with the reason."""
        return {task: why for job in self.jobs.values() for task, why in job.skipped.items()}


def plan(
    overrides: Overrides = (), *, config_dirs: Sequence[AnyPath] = (), multirun: bool = False
) -> Plan | SweepPlan:
    """The plan of a run with these overrides. What a run would refuse in it raises InputError.

    Its `episodes` are those that would be played, and `skipped` gives the reason for each task
    that would be left out. `multirun` is the command's `-m`. With it, or with an experiment that
    is a sweep, those two cover the whole sweep, and `jobs` has the plan of each job.
    """
    arguments, folders = as_arguments(overrides), [absolute(each) for each in config_dirs]
    with as_guest():
        sweep = sweep_of(arguments, folders, multirun)
        if sweep is None:
            return _checked_plan(compose(arguments, folders))
        jobs: dict[str, Plan] = {}
        for number, job in enumerate(sweep.jobs):
            name = " ".join([str(number), *job.launch.swept])
            try:
                jobs[name] = _checked_plan(RunConfig.check(job.config, job.launch.config_dirs))
            except InputError as error:
                raise InputError(f"Job {name}: {error}") from error
            if sum(len(each.episodes) for each in jobs.values()) > MAX_SWEEP_EPISODES:
                raise InputError(
                    f"The first {len(jobs):,} of {len(sweep.jobs):,} jobs have over "
                    f"{MAX_SWEEP_EPISODES:,} episodes. The sweep can run, but plan it in parts."
                )
    return SweepPlan(jobs)


@dataclass(frozen=True)
class ScenesNeeded:
    """What it takes to establish a difference between two policies. Scenes are of each policy."""

    rates: tuple[float, float]
    """The two rates that are assumed, the better first."""
    fixed: int
    """A run of this size establishes the difference 80 % of the time."""
    until_mean: int
    """Where `until.differs_from` stops on average, if the plan sets it no limit."""
    until_most: int
    """It has stopped by here 80 % of the time."""
    planned: int
    fixed_chance: float
    until_chance: float
    """These two are the chances of establishing it within the `planned` scenes."""
    seconds_per_scene: float | None
    """Of wall time, at the speed of the run `like`."""


def scenes_needed(
    difference: float,
    overrides: Overrides = (),
    *,
    like: AnyPath | None = None,
    config_dirs: Sequence[AnyPath] = (),
    multirun: bool = False,
) -> ScenesNeeded:
    """The scenes that detect a `difference` of rates, such as 0.1, on the tasks of these overrides.

    The rates are taken to lie around 50 %, which needs the most. `like` is an earlier run's folder:
    its rate is then one of the two, the other lies towards 50 %, and its speed gives the time.
    """
    from galahad.analysis import power

    if not power.LEAST_DIFFERENCE <= difference <= 1:
        raise InputError(
            f"The difference to detect must be from {power.LEAST_DIFFERENCE} to 1, such as 0.1 for "
            f"10 points, not {difference}."
        )
    planned = plan(overrides, config_dirs=config_dirs, multirun=multirun)
    first = next(iter(planned.jobs.values())) if isinstance(planned, SweepPlan) else planned
    episodes = first.episodes
    # Each suite has its own comparison.
    episodes = [each for each in episodes if each.suite == episodes[0].suite]
    counts = _counts(episodes)
    scenes, round_size = counts["scenes"], counts["tasks"]
    worse, seconds = (1 - difference) / 2, None
    if like is not None:
        rate, attempts = _rate_and_attempts(absolute(like))
        worse = min(max(rate - difference if rate > 0.5 else rate, 0), 1 - difference)
        seconds = power.seconds_per_episode(attempts) * len(episodes) / scenes
    rates = min(worse + difference, 1), worse
    stops = power.stopping_scenes(*rates, round_size)
    return ScenesNeeded(
        rates,
        fixed=power.fixed_scenes(*rates, round_size),
        until_mean=round(stops.mean()),
        until_most=int(stops[int(power.POWER * len(stops))]),
        planned=scenes,
        fixed_chance=power.fixed_power(scenes, *rates),
        until_chance=float((stops <= scenes).mean()),
        seconds_per_scene=seconds,
    )


def _rate_and_attempts(folder: Path) -> tuple[float, list[Attempt]]:
    from galahad.analysis.episodes import completed, why_left_out

    run = open_run(folder)
    outcomes = [completed(row) for row in run.rows() if not (why_left_out(row) or row.is_control)]
    if run.manifest.is_imported or not outcomes:
        raise InputError(f"{folder} has no scored episode that galahad played, so it has no speed.")
    return sum(outcomes) / len(outcomes), run.attempts()


def print_scenes_needed(needed: ScenesNeeded) -> None:
    better, worse = needed.rates
    say, speed = terminal.stdout.print, needed.seconds_per_scene
    say(f"To tell {100 * better:.3g}% from {100 * worse:.3g}%, each policy needs, in one suite:")
    table = terminal.table("", "scenes", *(["time"] if speed else []))
    for name, scenes in {
        "a fixed size, for an 80% chance": needed.fixed,
        "until.differs_from, for an 80% chance": needed.until_most,
        "until.differs_from, on average": needed.until_mean,
    }.items():
        time = [str(timedelta(seconds=round(speed * scenes)))] if speed else []
        table.add_row(name, f"{scenes:,}", *time)
    say(table, soft_wrap=False)
    say(
        f"With this plan's {needed.planned:,} scenes, the chance is {needed.fixed_chance:.0%} at a "
        f"fixed size, and {needed.until_chance:.0%} with until.differs_from."
    )


def _checked_plan(config: RunConfig) -> Plan:
    planned = plan_of(config)
    planned.check_switches()
    return planned


def plan_as_json(plan: Plan | SweepPlan) -> dict[str, Any]:
    """In a sweep, each episode also names its `job`."""
    if isinstance(plan, SweepPlan):
        jobs = {name: plan_as_json(job)["episodes"] for name, job in plan.jobs.items()}
        listed = [each | {"job": name} for name, own in jobs.items() for each in own]
        return {"episodes": listed, "skipped": plan.skipped, "jobs": list(jobs)}
    episodes = [
        each.model_dump(mode="json", include=set(Identity.model_fields))
        | {"turns": [turn.model_dump(mode="json") for turn in each.planned_turns]}
        for each in plan.episodes
    ]
    return {"episodes": episodes, "skipped": plan.skipped}


def print_plan(plan: Plan | SweepPlan) -> None:
    """A run's sentences or a sweep's jobs, then the skipped tasks and the totals."""
    episodes, say = plan.episodes, terminal.stdout.print
    if isinstance(plan, SweepPlan):
        _print_counts("job", {name: job.episodes for name, job in plan.jobs.items()})
    else:
        _print_switches(episodes)
    if len(suites := dict.fromkeys(each.suite for each in episodes)) > 1:
        say()
        _print_counts("suite", {name: [e for e in episodes if e.suite == name] for name in suites})
    for line in skipped_lines(plan.skipped):
        say(line, style="yellow")
    if steps := _switch_steps(episodes):
        say(f"Switch steps: {steps}")
    counts = ({"jobs": len(plan.jobs)} if isinstance(plan, SweepPlan) else {}) | _counts(episodes)
    say(", ".join(f"{name}: {count:,}" for name, count in counts.items()).capitalize() + ".")
    if untrained := sum(each.trained is False for each in episodes):
        say(f"In {untrained:,} of them, the new instruction is no task of the suite.")
    if isinstance(plan, Plan) and plan.drawn < plan.cells:
        say(f"That is a sample of {plan.drawn:,} of the {plan.cells:,} pairs of scene and goal.")
    if reworded := sum(each.usual_instruction is not None for each in episodes):
        usual = f"{len(episodes) - reworded:,} have" if reworded < len(episodes) else "none has"
        advice = "" if reworded < len(episodes) else " To measure the drop, add probe.usual=true."
        say(f"Of the episodes, {reworded:,} are reworded, and {usual} the usual wording.{advice}")


def _switch_steps(episodes: Sequence[Episode]) -> str:
    """Such as "12, 30, then 60", for two first switches and a second. Empty if none has a step."""
    series = {tuple(turn.planned_step for turn in each.planned_turns) for each in episodes}
    steps = [sorted({e for e in turn if e is not None}) for turn in zip_longest(*series)]
    said = (", ".join(map(str, each)) or "on its trigger" for each in steps)
    return ", then ".join(said) if any(steps) else ""


def _counts(episodes: Sequence[Episode]) -> dict[str, int]:
    return {
        "episodes": len(episodes),
        "tasks": len({(each.suite, each.task) for each in episodes}),
        "scenes": len({each.scene for each in episodes}),
        "steps at most": sum(map(most_steps, episodes)),
    }


def _print_counts(kind: str, parts: dict[str, list[Episode]]) -> None:
    table = terminal.table(kind, *_counts([]))
    for name, episodes in parts.items():
        table.add_row(name, *(f"{count:,}" for count in _counts(episodes).values()))
    terminal.stdout.print(table, soft_wrap=False)


def _print_switches(episodes: Sequence[Episode]) -> None:
    say = terminal.stdout.print
    switches = Counter(
        (each.instruction_A, "\n".join(t.instruction for t in each.planned_turns), each.change)
        for each in episodes
    )
    table = terminal.table("first instruction", "then", "change", "episodes")
    for (first, then, change), count in list(switches.items())[:MAX_SWITCHES_SHOWN]:
        table.add_row(first, then, change or "", str(count))
    say(table, soft_wrap=False)
    if len(switches) > MAX_SWITCHES_SHOWN:
        say(f"And {len(switches) - MAX_SWITCHES_SHOWN:,} more. --json lists them all.")


def harness_overrides(
    folder: Path, overrides: Sequence[str], config_dirs: Sequence[Path]
) -> list[str]:
    """The overrides of a run that holds one episode open in `folder`, which must be unused."""
    from galahad.agents.harness import check_unused

    if "=" in folder.name and not folder.exists():
        raise InputError(f"{folder} looks like an override. Give the folder first.")
    check_unused(folder)
    chosen = ["policy=harness", f"policy.folder={folder.resolve()}", *overrides]
    with as_guest():
        episodes = len(_checked_plan(compose(chosen, config_dirs)).episodes)
    if episodes != 1:
        raise InputError(
            f"A harness plays one episode, and these overrides give {episodes}. "
            "Name one task and one row, such as task.names=[milk] task.trials=[0]."
        )
    return chosen
