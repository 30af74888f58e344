"""From a config to the list of its episodes, checked whole before the first one runs."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.cells import Cell, CellMaker, CellSet
from galahad.experiment.libero_plus import variant_fields
from galahad.experiment.perturb import Perturb, options_of, perturbation_of
from galahad.experiment.probe import ArrangesCells, DoNothing, Probe
from galahad.experiment.sampling import sample_by_kind, sample_suites
from galahad.experiment.schedules import Schedule, WaitsForGoal
from galahad.experiment.suites import by_suite, revisions_of, suite_of
from galahad.records.hashing import derive_seed, entry_hash
from galahad.records.schema import REWORDED, BaseTask, Episode, Sends, Turn
from galahad.scoring.detectors import Detector
from galahad.sim.contract import Contract
from galahad.sim.layouts import env_seed
from galahad.tasks.catalog import Task, select_tasks
from galahad.tasks.custom import OwnSuite
from galahad.tasks.goals import command_of, contains, narrows
from galahad.tasks.instruction import Reworder, Unfit
from galahad.tasks.libero_plus import NEED_ASSETS, PlusSuite
from galahad.tasks.siblings import trained_task
from galahad.tasks.variants import Variant, keeps_sentences

MAX_EPISODES = 90_000
"""In one run. An episode with several turns counts once for each, since its record holds them all.

That is the steerability matrix on all 50 trials. A plan is in memory whole, and again as the
manifest's JSON, and both fit well within 3 GB.
"""
MAX_CASES = 200_000
"""The most cells that a `sample` is drawn from."""


@dataclass(frozen=True)
class Plan:
    """The episodes of a run, in the order of its manifest."""

    episodes: list[Episode]
    skipped: dict[str, str]
    """The tasks that `swap.unfit=skip` leaves out, and unused wordings, each with its reason.

    Where several suites are run, each name begins with its suite and a slash.
    """
    cells: int
    """How many cells there are before `sample` draws from them, without any controls."""
    drawn: int
    """How many of those are planned."""
    config: RunConfig
    """With the tasks that were read from `task.folder`. Run the episodes with this one."""

    def check_switches(self) -> None:
        """Refuse a switch that is planned beyond its episode's step budget.

        Only for a run that is asked for now. A stored run or pin may hold such episodes.
        """
        late = [
            (max(steps), each.max_steps)
            for each in self.episodes
            if (steps := _steps_past_the_budget(each))
        ]
        if late:
            step, budget = max(late)
            raise InputError(
                f"{len(late):,} of {len(self.episodes):,} episodes plan a switch that can never "
                f"happen, such as at step {step} with a budget of {budget} steps, which are "
                f"numbered from 0. Switch earlier, or add env.max_steps={step + budget}. For a "
                "run with no switch, add swap=none."
            )


def most_steps(episode: Episode) -> int:
    """The most steps that an episode can take, if each trigger fires as late as it can."""
    limit = episode.max_steps
    for planned in _planned_steps(episode) if episode.fresh_budget else ():
        step = limit - 1 if planned is None else planned
        if step >= limit:
            break
        limit = step + episode.max_steps
    return limit


def _planned_steps(episode: Episode) -> list[int | None]:
    return [*(turn.planned_step for turn in episode.earlier_turns), episode.planned_step]


def _steps_past_the_budget(episode: Episode) -> list[int]:
    limit = most_steps(episode)
    return [step for step in _planned_steps(episode) if step is not None and step >= limit]


def make_plan(config: RunConfig) -> list[Episode]:
    """The episodes of `plan_of(config)`."""
    return plan_of(config).episodes


def skipped_lines(skipped: Mapping[str, str]) -> list[str]:
    """A plan's `skipped`, for the terminal. All that lacks LIBERO-Plus's assets is one line."""
    kind_of = {name: name.rpartition("/")[2] for name in skipped}
    lacking = [name for name, kind in kind_of.items() if kind in NEED_ASSETS]
    lines = [f"Skipped {name}: {why}" for name, why in skipped.items() if name not in lacking]
    if lacking:
        kinds, first = ", ".join(dict.fromkeys(map(kind_of.__getitem__, lacking))), lacking[0]
        lines.append(f"Skipped variants of these kinds: {kinds}. In {first!r}, {skipped[first]}")
    return lines


def plan_of(config: RunConfig) -> Plan:
    """Every episode that `config` asks for. It loads no policy, and raises InputError if unfit."""
    planners = [_Planner(each) for each in by_suite(config)]
    found: list[list[Cell]] = []
    skipped: dict[str, str] = {}
    for planner in planners:
        own = planner.cells(taken=sum(map(len, found)))
        found.append(own.cells)
        prefix = f"{planner.suite.name}/" if len(planners) > 1 else ""
        skipped |= {prefix + name: reason for name, reason in own.skipped.items()}
    if not any(found):
        raise InputError(f"Every task was skipped. The first: {next(iter(skipped.values()))}")
    if config.task.prompts:
        drawn = [sample_by_kind(found, config.sample, config.seed)]
    else:
        drawn = sample_suites(found, config.sample, config.seed) if config.sample else found
    of_suite = {planner.suite.name: planner for planner in planners}
    cells = [
        (of_suite[cell.task.suite], cell)
        for planner, own_cells in zip(planners, drawn, strict=False)
        for cell in planner.with_controls(own_cells)
    ]
    _check_size(config, len(cells))
    episodes = [episode for planner, cell in cells for episode in planner.episodes(cell)]
    detector: Detector = build(config.detector, "detector")
    for episode in episodes:
        detector.check(episode)
    _refuse_duplicate_ids(episodes)
    suite = planners[0].suite
    config = config.with_tasks(suite.kept() if isinstance(suite, OwnSuite) else None)
    return Plan(episodes, skipped, sum(map(len, found)), sum(map(len, drawn)), config)


def _perturbs(config: RunConfig) -> list[tuple[Perturb, str]]:
    return options_of(build(config.perturb, "perturb"), config.choices["perturb"])


def _check_size(config: RunConfig, cases: int) -> None:
    """Refuse a plan of this many cells by its count, before any episode is made."""
    episodes = cases * config.repeats * (3 if config.counterfactual else 1) * len(_perturbs(config))
    turns = 1 + len(config.swap.then)
    if episodes > (most := MAX_EPISODES // turns):
        of_turns = f" of {turns} switches" if turns > 1 else ""
        raise InputError(
            f"The plan has at least {episodes:,} episodes, with repeats={config.repeats}, and a "
            f"run can hold {most:,}{of_turns}. Add sample=N, or split it into a sweep."
        )


def _refuse_duplicate_ids(episodes: list[Episode]) -> None:
    """Two episodes with one id would share a folder."""
    seen = set()
    for episode in episodes:
        if episode.episode_id in seen:
            raise InputError(
                f"Once reworded, two episodes of {episode.task} are the same: both say "
                f"{episode.instruction_B!r}. Tell their rows of swap.file apart by a column."
            )
        seen.add(episode.episode_id)


def group_episodes(plan: list[Episode]) -> list[list[Episode]]:
    """The episodes that run together: a counterfactual's arms, parent first, or a lone episode."""
    groups: dict[str, list[Episode]] = {}
    for episode in plan:
        groups.setdefault(episode.parent_id or episode.episode_id, []).append(episode)
    return list(groups.values())


def _trials(trials: int | list[int] | Literal["all"], task: Task) -> list[int]:
    available = len(task.init_states)
    if trials == "all":
        return list(range(available))
    if (last := trials - 1 if isinstance(trials, int) else max(trials)) >= available:
        raise InputError(
            f"task.trials is out of range: it asks for row {last}, and {task.name} has "
            f"{available} initial states, rows 0 to {available - 1}."
        )
    return list(range(trials)) if isinstance(trials, int) else trials


class _Planner:
    """Plans a config of one suite."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._contract: Contract = build(config.env, "env")
        self._schedule: Schedule = build(config.swap.schedule, "swap")
        self._probe: Probe = build(config.probe, "probe")
        self._perturbs = _perturbs(config)
        if config.counterfactual and self._schedule.sends != "new":
            raise InputError(
                f"A counterfactual adds hold and placebo to a real switch, and "
                f"swap={config.choices['swap']} is none. Use one such as swap=at_step."
            )
        if config.counterfactual and config.choices["verifier"] != "none":
            raise InputError(
                "A counterfactual replays a shared prefix, which a live verifier would interrupt. "
                "Use verifier=none, then `galahad verify` on the run."
            )
        self._maker = CellMaker(config, self._schedule, self._sentence)
        schedules = self._maker.schedules
        waits = any(isinstance(each, WaitsForGoal) and each.needs_old_goal for each in schedules)
        self._runs_on = waits or config.swap.on_old_goal == "continue"
        self.suite = suite_of(config)
        self._revisions: Reworder = revisions_of(config, self.suite)

    def cells(self, taken: int) -> CellSet:
        """The cells of every task and trial, before any are sampled. Other suites have `taken`."""
        config = self._config
        skipped = dict(self.suite.lacking) if isinstance(self.suite, PlusSuite) else {}
        cells: list[Cell] = []
        most = max(0, (MAX_CASES if config.sample else MAX_EPISODES) - taken)
        for task in select_tasks(self.suite, config.task.names):
            trials = _trials(config.task.trials, task)
            try:
                own = (cell for trial in trials for cell in self._maker.cells(task, trial))
                cells += list(itertools.islice(own, most + 1 - len(cells)))
            except Unfit as reason:
                if config.swap.unfit == "refuse":
                    raise InputError(
                        f"{reason} If that fits other tasks, add swap.unfit=skip."
                    ) from reason
                skipped[task.name] = str(reason)
            if len(cells) > most:
                _check_size(config, config.sample or taken + len(cells))
                raise InputError(
                    f"sample can be drawn from at most {MAX_CASES:,} pairs of scene and goal."
                )
        found, probe = CellSet(cells, skipped), self._probe
        if cells and isinstance(probe, ArrangesCells):
            return probe.arrange(found, self._sentence)
        return found

    def with_controls(self, cells: list[Cell]) -> list[Cell]:
        """The probe's controls, then `cells`, then their controls in other words."""
        first = self._probe.controls(cells) if isinstance(self._probe, ArrangesCells) else []
        return [*first, *cells, *self._maker.controls(cells)]

    def episodes(self, cell: Cell) -> Iterator[Episode]:
        """One for each perturbation and repeat of the cell, or three with `counterfactual=true`."""
        variant, base = self._maker.variant(cell.task), self._base(cell.task)
        scene = (self._config.seed, base.suite, base.name, cell.trial)
        shared = self._shared_fields(cell, scene)
        if isinstance(self.suite, PlusSuite):
            own = variant_fields(self.suite, cell.task, cell.trial, self._config.seed)
            shared |= own | {"tags": shared["tags"] | own["tags"]}
        goal = shared["new_goal"]
        if variant:
            goal = goal and variant.base_goal(goal)
            shared["base"] = BaseTask(suite=base.suite, task=base.name, new_goal=goal)
        goal = goal if self._config.policy_seed == "per_goal" else None
        for option, repeat in itertools.product(self._perturbs, range(self._config.repeats)):
            if not isinstance(self.suite, PlusSuite):
                shared["perturbation"] = perturbation_of(*option, scene)
            policy_seed = derive_seed("policy", *scene, sorted(goal or ()), repeat)
            yield from self._arms(shared | {"repeat": repeat, "policy_seed": policy_seed})

    def _base(self, task: Task) -> Task:
        """The task whose seeds it has."""
        return variant.base if (variant := self._maker.variant(task)) else task

    def _sentence(self, task: Task) -> str:
        """The task's usual sentence, the same on each of its scenes."""
        if isinstance(self.suite, PlusSuite):
            task = self.suite.original(task)
        base = self._base(task)
        seed = derive_seed("wording", self._config.seed, base.suite, base.name)
        usual = self._contract.sentence(base if keeps_sentences(task.suite) else task)
        return self._revisions.reword(usual, task, seed)

    def _told(self, cell: Cell, seed: int) -> tuple[list[str], str | None]:
        """The first sentence and each turn's, and the usual one that a wording stands in for."""
        usual = [self._sentence(cell.task), *(each.sentence for each in cell.instructions)]
        if isinstance(self.suite, PlusSuite):
            is_published = self._config.task.prompts == "published"
            variant = self.suite.variant(cell.task, cell.trial)
            usual[0] = self.suite.prompt(variant, is_published) or usual[0]
        told = [self._probe.reword(sentence, cell.task, seed) for sentence in usual]
        as_told = self._contract.as_told
        if cell.wording is None:
            return list(map(as_told, told)), None
        replaced, told[cell.reworded] = told[cell.reworded], cell.wording.sentence
        return list(map(as_told, told)), as_told(replaced)

    def _shared_fields(self, cell: Cell, scene: tuple[Any, ...]) -> dict[str, Any]:
        """What the arms and repeats of one cell have in common."""
        config, contract = self._config, self._contract
        task, problem = cell.task, cell.task.problem
        (first, *later), usual = self._told(cell, derive_seed("wording", *scene))
        turns = [
            Turn(
                instruction=sentence,
                goal=each.goal,
                subject=problem.subject(each.goal),
                planned_step=step,
            )
            for each, sentence, step in zip(cell.instructions, later, cell.steps, strict=True)
        ]
        goals = [task.goal, *(turn.goal for turn in turns)]
        named = [name for goal in goals for _, *names in goal for name in names]
        tags = {key: value for each in cell.instructions for key, value in each.tags.items()}
        fields = {
            "suite": task.suite,
            "task": task.name,
            "task_hash": task.task_hash,
            "trial": cell.trial,
            "seed": config.seed,
            "A": problem.subject(task.goal),
            "old_goal": task.goal,
            "owners": {name: problem.owner(name) for name in named},
            "instruction_A": first,
            "usual_instruction": usual,
            "tags": tags | (cell.wording.tags if cell.wording else {}),
            "policy": config.choices["policy"],
            "probe": cell.probe or config.choices["probe"],
            "queue": config.swap.queue,
            "latency": config.latency.planned,
            "env_seed": env_seed(config.seed, self._base(task), cell.trial, contract.seed),
            "collisions": contract.collisions,
            "settle_steps": contract.settle_steps,
            "settle_action": tuple(map(float, contract.settle_action)),
            "max_steps": contract.step_budget(task.suite),
            "post_done": contract.post_done,
            "wide_on": contract.wide_on,
            # Its zeros are rest only as deltas. As a pose they are the world's origin.
            "control": "delta" if isinstance(self._probe, DoNothing) else contract.control,
        }
        if not turns:
            return fields | dict.fromkeys(("B", "new_goal", "instruction_B", "planned_step"))
        last, is_control = turns[-1], cell.probe == REWORDED
        on_the_way = any(contains(turn.goal, task.goal) for turn in turns)
        is_watched = narrows(goals[-2], last.goal) or command_of(last.goal)
        return fields | {
            "B": last.subject,
            "new_goal": last.goal,
            "instruction_B": last.instruction,
            "planned_step": last.planned_step,
            "earlier_turns": tuple(turns[:-1]),
            "change": None if is_control else cell.instructions[-1].change,
            "trained": None if is_control else _is_trained(task, last, self._maker.variant(task)),
            "fresh_budget": contract.renews_budget,
            "on_old_goal": "continue" if self._runs_on or on_the_way else "end",
            "on_new_goal": "continue" if is_watched else "end",
        }

    def _arms(self, shared: dict[str, Any]) -> Iterator[Episode]:
        def episode(schedule: str, sends: Sends, parent: Episode | None = None) -> Episode:
            fields: dict[str, Any] = shared | {
                "arm": self._arm_name(schedule, shared["probe"]),
                "schedule": schedule,
                "sends": sends,
                "parent_id": parent.episode_id if parent else None,
            }
            return with_id(Episode(episode_id="", **fields), schedule)

        schedule = self._config.choices["swap"]
        if not self._config.counterfactual or shared["probe"] == REWORDED:
            yield episode(schedule, self._schedule.sends or "nothing")
            return
        hold = episode("hold", "nothing")
        yield from (hold, episode("placebo", "same", hold), episode(schedule, "new", hold))

    def _arm_name(self, schedule: str, probe: str) -> str:
        config = self._config
        parts = [config.arm or config.choices["policy"]]
        if probe != "none":
            parts.append(probe)
        if config.counterfactual or (probe == "none" and not config.arm and schedule != "at_step"):
            parts.append(schedule)
        if config.choices["verifier"] != "none" and not config.arm:
            parts.append(config.choices["verifier"])
        return "/".join(parts)


def _is_trained(task: Task, turn: Turn, variant: Variant | None) -> bool | None:
    if task.source is not None or command_of(turn.goal):
        return None
    if variant and variant.keeps_meaning(turn.instruction, goal := variant.base_goal(turn.goal)):
        return trained_task(variant.base, goal) is not None
    return trained_task(task, turn.goal) is not None


def with_id(entry: Episode, label: str) -> Episode:
    """The entry with an id that names its objects, its trial and `label`, and ends in its hash."""
    objects = "-to-".join(filter(None, [entry.A or entry.task[-40:], entry.B]))
    name = f"{objects}-t{entry.trial:02}-{label}-{entry_hash(entry)}"
    return entry.model_copy(update={"episode_id": re.sub(r"[^\w-]", "_", name, flags=re.ASCII)})
