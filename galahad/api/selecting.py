"""Find the best of several checkpoints, and measure it on scenes that the choice never used.

The folder is the winner's own run. The runs that chose it lie inside, in candidates/, and since no
reader of run folders looks inside a run, their episodes never enter the winner's rate.
"""

import json
from collections.abc import Hashable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.analysis.results import results_of
from galahad.analysis.selection import FEWEST_ROUNDS, Choice, Undecided, choose, scene_rates
from galahad.api.arguments import (
    AnyPath,
    absolute,
    as_guest,
    compose_with_policy,
    new_folder,
    refuse_sweep,
    without_wandb,
)
from galahad.api.endings import RunStopped, check_endings
from galahad.api.lifecycle import run_job
from galahad.api.results import Results
from galahad.config.command_line import is_for_launcher, sweep_of
from galahad.config.compose import amend
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import plan_of
from galahad.policies.adapting import AnyPolicy
from galahad.records.files import reading, write_atomically
from galahad.records.hashing import hash_value
from galahad.records.run import MANIFEST, SELECTION, Run
from galahad.records.schema import Launch
from galahad.records.writer import RunWriter, sole_writer
from galahad.run.deployment import WorkerSet
from galahad.run.growth import has_drawn_layouts
from galahad.run.job import Work, plan_new_run
from galahad.run.resume import SAME_WEIGHTS, check_against, is_finished, plan_resume
from galahad.run.worker import Readiness

CANDIDATES = "candidates"
CAVEAT = (
    "These episodes chose the best checkpoint, so its rate on them is too high. The run that "
    "holds the folder candidates has its rate on other scenes."
)


class Winner(Results):
    """The results of the best checkpoint, on the scenes that were not used to choose it."""

    def __init__(self, folder: AnyPath) -> None:
        super().__init__(folder)
        self.best: str = _read_record(self.folder)["best"]
        """Its name."""


def select(
    policies: Mapping[str, AnyPolicy | Overrides],
    overrides: Overrides = (),
    out: AnyPath | None = None,
    *,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> Winner:
    """Find the best of several checkpoints, and drop those that fall behind early.

    Each value of `policies` is what `evaluate` takes as a policy, or overrides that name one, as
    `{"policy": "lerobot", "policy.path": "ckpt/100"}`. The rest is as for `evaluate`, and
    `task.trials` must give at least 5 trials. To go on after a kill, call it with the same `out`.
    """
    if not isinstance(policies, Mapping):
        raise InputError('Give the policies by name, as {"step_100": first, "step_200": second}.')
    with as_guest(quiet):
        arguments, same_weights = _without_same_weights(overrides)
        candidates = [_composed(*each, arguments, config_dirs) for each in policies.items()]
        folder = new_folder(out, arguments)
        _Selector(candidates, folder, same_weights).run()
        results = Winner(folder)
        check_endings(results)
    return results


def select_sweep(overrides: Sequence[str], out: Path | None, config_dirs: Sequence[Path]) -> int:
    """What `galahad select` does. Gives the exit code."""
    arguments, same_weights = _without_same_weights(overrides)
    sweep = sweep_of(arguments, list(map(absolute, config_dirs)), multirun=True)
    assert sweep is not None
    candidates = [
        _Candidate(
            _name_of(job.launch.swept) or job.folder,
            job.config,
            job.launch.model_copy(update={"sweep_id": None, "swept": []}),
        )
        for job in sweep.jobs
    ]
    folder = new_folder(out, arguments)
    _Selector(candidates, folder, same_weights).run()
    return Run(folder).status().exit_code or 0


def _name_of(swept: Sequence[str]) -> str:
    """A policy or a path goes by its value alone, and any other setting by its key too."""
    parts = (each.lstrip("+").partition("=") for each in swept)
    return " ".join(
        value.strip("'\"") if key in ("policy", "policy.path") else f"{key}={value}"
        for key, _, value in parts
    )


def _without_same_weights(overrides: Overrides) -> tuple[list[str], bool]:
    arguments = as_arguments(overrides)
    if any(map(is_for_launcher, arguments)):
        raise InputError("A selection is one job, and takes no launcher. Submit the command whole.")
    rest = [each for each in arguments if each.lower() != SAME_WEIGHTS]
    return rest, rest != arguments


@dataclass(frozen=True)
class _Candidate:
    name: str
    values: dict[str, Any]
    launch: Launch
    policy: object = None
    """The object, where its policy is in memory."""

    def on(self, trials: list[int], *overrides: str) -> tuple[dict[str, Any], Launch]:
        """Its config and launch for a run of these trials."""
        added = [*as_arguments({"task.trials": trials, "arm": self.name}), *overrides]
        launch = self.launch.model_copy(update={"overrides": [*self.launch.overrides, *added]})
        return amend(self.values, added, launch.config_dirs), launch

    @property
    def digest(self) -> str:
        """Of all in its config that can change the choice."""
        free = ("executor", "wandb", "audit")
        choices = {key: each for key, each in self.values["choices"].items() if key not in free}
        return hash_value(self.values | dict.fromkeys(free) | {"choices": choices})


def _composed(
    name: str, policy: Any, arguments: list[str], config_dirs: Sequence[AnyPath]
) -> _Candidate:
    if isinstance(policy, Mapping | Sequence) and not isinstance(policy, str):
        policy, arguments = None, [*arguments, *as_arguments(policy)]
    values, launch = compose_with_policy(policy, without_wandb(arguments), config_dirs)
    refuse_sweep(policy, arguments, config_dirs)
    return _Candidate(name, values, launch, None if isinstance(policy, str) else policy)


def _shared_trials(candidates: Sequence[_Candidate]) -> list[int]:
    """The trials, one for each round. It refuses candidates that can't be compared on them."""
    names = [each.name for each in candidates]
    if len(set(names)) < max(len(names), 2):
        raise InputError(
            "A selection needs two or more checkpoints, each with its own name, such as "
            f"policy.path=A,B. These are given: {names}."
        )
    designs: list[set[Hashable]] = []
    for candidate in candidates:
        if not (isinstance(candidate.name, str) and candidate.name.strip()):
            raise InputError(f"A checkpoint's name must be some text, not {candidate.name!r}.")
        values = candidate.values
        limits = {f"until.{key}": value for key, value in values["until"].items()}
        for key, value in ({key: values[key] for key in ("sample", "deadline")} | limits).items():
            if value is not None:
                raise InputError(f"A selection decides itself what to play, so remove {key}.")
        try:
            plan = plan_of(RunConfig.check(values, candidate.launch.config_dirs))
            plan.check_switches()
        except InputError as error:
            raise InputError(f"{candidate.name}: {error}") from error
        if has_drawn_layouts(plan.config):
            raise InputError(
                "A selection needs fixed initial states. Write them with `galahad tasks FOLDER "
                "--write-init DIR`, and add task.init_folder=DIR."
            )
        if values["choices"]["probe"] == "wordings":
            raise InputError("A selection adds trials, which would move probe=wordings' scenes.")
        designs.append(
            {(e.cell, e.repeat, e.schedule, e.planned_step, e.probe) for e in plan.episodes}
        )
        if designs[-1] != designs[0]:
            raise InputError(
                f"{names[0]} and {candidate.name} would play different episodes. Checkpoints are "
                "compared on the same scenes, seed and switches, so vary only the policy."
            )
    scenes = {each.scene for each in plan.episodes}
    trials = sorted({trial for *_, trial in scenes})
    if len(scenes) < len(trials) * len({scene[:2] for scene in scenes}):
        raise InputError("Every task must have the same trials. Give task.trials a count.")
    if len(trials) < FEWEST_ROUNDS:
        raise InputError(
            f"A selection keeps a fifth of the trials to measure the winner on, so it needs at "
            f"least {FEWEST_ROUNDS}, and has {len(trials)}. Add task.trials=50."
        )
    return trials


def _read_record(folder: Path) -> dict[str, Any]:
    with reading(folder / SELECTION):
        return dict(json.loads((folder / SELECTION).read_text(encoding="utf-8-sig")))


class _Selector:
    """One launch of a selection. It takes from the folder whatever an earlier launch has played."""

    def __init__(self, candidates: Sequence[_Candidate], folder: Path, same_weights: bool) -> None:
        self._trials = _shared_trials(candidates)
        self._candidates = {each.name: each for each in candidates}
        self._folder, self._workers = folder, WorkerSet(warm=True)
        self._runs = {
            name: folder / CANDIDATES / str(number) for number, name in enumerate(self._candidates)
        }
        self._vouched = set(self._candidates) if same_weights else set()
        """Those whose weights, even if nothing identifies them, are those of their records."""

    def run(self) -> None:
        """Choose, and measure the winner."""
        request = {"candidates": [[each.name, each.digest] for each in self._candidates.values()]}
        self._check_folder(request)
        with sole_writer(self._folder / CANDIDATES), closing(self._workers):
            if not (self._folder / SELECTION).exists():
                self._write(request)
            terminal.stdout.print(
                f"To go on after a stop, give this folder as --out: {self._folder}"
            )
            choice = self._choose()
            held_out = self._trials[choice.rounds :]
            record = request | asdict(choice) | {"measured_on_trials": held_out}
            if (self._folder / MANIFEST).exists() and _read_record(self._folder) != record:
                raise InputError(
                    f"The runs in {self._folder / CANDIDATES} have changed since they chose the "
                    "winner. To finish its run: " + terminal.command("resume", self._folder)
                )
            self._write(record)
            terminal.stdout.print(f"\nMeasuring {choice.best} on the other trials.")
            run_job(self._folder, partial(self._plan_winner, choice), workers=self._workers)
            self._conclude(choice)

    def _choose(self) -> Choice:
        try:
            return choose(list(self._candidates), len(self._trials), self._play)
        except Undecided:
            retries = "".join(
                f"\n  {terminal.command('resume', path, '--retry-errors')}"
                for path in self._runs.values()
                if any(row.status == "error" for row in Run(path).rows())
            )
            raise RunStopped(
                "Episodes that ended in an error could change the winner. Run them again, and then "
                f"the selection, with the folder {self._folder}:{retries}\n"
                "If a checkpoint's errors stay, select without it."
            ) from None

    def _check_folder(self, request: dict[str, Any]) -> None:
        folder = self._folder
        if not (folder / SELECTION).exists():
            found = folder.glob("*") if folder.is_dir() else ()
            if any(each.name != CANDIDATES or any(each.glob("[!.]*")) for each in found):
                raise InputError(f"{folder} is not empty, and holds no selection. Choose another.")
        elif (folder / MANIFEST).exists() and is_finished(Run(folder)):
            raise InputError(
                f"{folder} already holds a finished selection, which chose "
                f"{_read_record(folder).get('best')}. Choose another folder, or see it with: "
                + terminal.command("report", folder)
            )
        elif _read_record(folder).get("candidates") != request["candidates"]:
            raise InputError(
                f"{folder} holds a selection of other checkpoints or settings. To go on with it, "
                "give the same, in the same order. Only executor, wandb and audit may change."
            )

    def _write(self, record: dict[str, Any]) -> None:
        write_atomically(self._folder / SELECTION, json.dumps(record, indent=2) + "\n")

    def _play(self, name: str, rounds: int) -> list[float]:
        """Grow the candidate's run to that many rounds, and give its rate on each scene."""
        folder, trials = self._runs[name], self._trials[:rounds]
        if not self._has_played(folder, trials):
            terminal.stdout.print(f"Playing {name} on {rounds} of {len(self._trials)} trials")
            with terminal.stdout.capture():  # Its own lines are in its log.
                plan = partial(self._plan_candidate, self._candidates[name], trials)
                run_job(folder, plan, in_sweep=True, page=False, workers=self._workers)
            self._vouched.add(name)
            if Run(folder).status().stopped_by or not self._has_played(folder, trials):
                raise RunStopped(
                    f"The selection stopped at {name}: {Run(folder).status().cause} To go on, run "
                    f"it again with the folder {self._folder}."
                )
        if not (rates := scene_rates(results_of([Run(folder)]), trials)):
            raise InputError("Every episode is a control, whose success is no credit to a policy.")
        return rates

    @staticmethod
    def _has_played(folder: Path, trials: list[int]) -> bool:
        if not (folder / MANIFEST).exists():
            return False
        run = Run(folder)
        planned = [each.trial for each in run.manifest.plan if each.trial in trials]
        ended = sum(row.trial in trials for row in run.rows())
        return set(planned) == set(trials) and ended == len(planned)

    def _plan_candidate(self, candidate: _Candidate, trials: list[int], folder: Path) -> Work:
        values, launch = candidate.on(trials, "audit=none", "wandb=disabled")
        if (folder / MANIFEST).exists():
            return self._plan_rest(candidate, values, folder)
        work = plan_new_run(values, launch, folder, policy=candidate.policy)

        def begin(writer: RunWriter, readiness: Readiness) -> None:
            assert work.begin is not None
            work.begin(writer, replace(readiness, caveats=[*readiness.caveats, CAVEAT]))

        return replace(work, begin=begin)

    def _plan_winner(self, choice: Choice, folder: Path) -> Work:
        winner = self._candidates[choice.best]
        values, launch = winner.on(self._trials[choice.rounds :])
        if (folder / MANIFEST).exists():
            return self._plan_rest(winner, values, folder)

        chosen = Run(self._runs[winner.name]).manifest
        inspect = partial(check_against, chosen, folder, winner.name in self._vouched)
        return plan_new_run(
            values, launch, folder, policy=winner.policy, inspect=inspect, may_hold_runs=True
        )

    def _plan_rest(self, candidate: _Candidate, values: dict[str, Any], folder: Path) -> Work:
        return plan_resume(
            RunConfig.check(values, candidate.launch.config_dirs),
            folder,
            retry_errors=False,  # Earlier stages were decided with them.
            policy=candidate.policy,
            same_weights=candidate.name in self._vouched,
        )

    def _conclude(self, choice: Choice) -> None:
        """It shows no rate of the choice's episodes, which might be taken for the winner's."""
        counts = {name: results_of([Run(path)]).counts for name, path in self._runs.items()}
        endings = {choice.best: "chosen"} | {
            each.name: f"{each.behind * 100:.1f} points behind {each.leader}"
            if each.behind
            else f"tied with {each.leader}"
            for each in reversed(choice.dropped)
        }
        table = terminal.table("checkpoint", "episodes", "of them unscored", "when it last played")
        for name, ending in endings.items():
            own = counts[name]
            table.add_row(name, f"{own.planned:,}", f"{own.error + own.not_swapped:,}", ending)
        measured = len(Run(self._folder).manifest.plan)
        used = measured + sum(each.planned for each in counts.values())
        whole = len(counts) * (measured + counts[choice.best].planned)
        terminal.stdout.print()
        terminal.stdout.print(table, soft_wrap=False)
        terminal.stdout.print(
            f"\nBest: {choice.best}. Its rate above is from {measured:,} episodes that the choice "
            f"never used.\nThat took {used:,} episodes in all, of {whole:,}. A choice establishes "
            "no difference."
        )
