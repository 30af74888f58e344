"""A group: the planned episodes of one policy under one condition, and their rates.

Its episodes share every setting that can change a result. Records and CSV files call it an `arm`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from galahad.analysis import sequential, stats
from galahad.analysis.episodes import (
    PLAIN_VERDICTS,
    SWAP_VERDICTS,
    TASK_CONTROLS,
    Counts,
    Entry,
    Scene,
    Test,
    completed,
    failure_of,
    has_verdict,
    is_withheld,
    reached_old_goal,
    rerouted,
)
from galahad.analysis.names import DisplayNames, protocol_name
from galahad.analysis.phrasing import capitalised
from galahad.analysis.settings import (
    Settings,
    differences,
    first_step,
    flatten,
    labels_for,
)
from galahad.analysis.stats import Reason
from galahad.analysis.table import Worded, plain
from galahad.records.migration import comparable_settings
from galahad.records.run import Run
from galahad.records.schema import REWORDED, Episode, Row
from galahad.tasks.goals import command_of
from galahad.tasks.libero_plus import NEED_ASSETS

GroupKind = Literal[
    "switch", "turns", "stop", "put_back", "task", "control", "reworded", "task_control"
]
"""What a group's rate is of."""
CONTROL_KINDS = ("control", "reworded", "task_control")
"""A `control` is never told the new instruction, and `reworded` gets the old one in other words.
Under a `task_control` the policy can't know or do the task. Success in these is no credit."""
BADLY_SCALED_EPISODES = 0.1
"""The share of a group's episodes from which badly scaled actions are flagged."""
MAX_STEPS_APART = 3
"""A run with more swap steps than this is shown as one curve."""


def is_badly_scaled(row: Row) -> bool:
    """Often twice the simulator's range, or ever ten times. A sound policy overshoots a little."""
    largest, share = row.action_max or 0, row.actions_out_of_range or 0
    return largest >= 10 or (largest >= 2 and share >= 0.25)


@dataclass(frozen=True, eq=False)
class EpisodeGroup:
    """One policy under one condition."""

    name: str
    """The rows' `arm`, which several groups may share."""
    label: str
    """The name, and the settings that tell it from the others of that name."""
    settings: Settings
    entries: Sequence[Entry]
    naming: DisplayNames = field(default=DisplayNames(""), kw_only=True)

    @property
    def policy_name(self) -> str:
        """For people to read, as is `condition_name`. A label of the user's takes its place."""
        name = self.naming.policy or self.label
        return self.naming.labels.get(name, name)

    @property
    def declared_method(self) -> str | None:
        """From `report --method`, or else from the config."""
        return self.naming.method or self.settings.get("method")

    @property
    def method(self) -> str:
        """What it is a training seed of. A policy with no declared method is its own."""
        name = self.declared_method
        return self.naming.labels.get(name, name) if name else self.policy_name

    @property
    def train_step(self) -> int | None:
        return int(self.settings["train_step"]) if "train_step" in self.settings else None

    @cached_property
    def condition_name(self) -> str:
        name = ", ".join([protocol_name(self.plan, self.steps), *self.naming.particulars])
        return self.naming.labels.get(name, name)

    @property
    def plain_label(self) -> str:
        """The policy, and the condition unless the whole report has only one."""
        condition = "" if self.naming.is_only_condition else f", {self.condition_name}"
        return self.policy_name + condition + (" (control)" if self.is_control else "")

    @property
    def condition_heading(self) -> str:
        """Such as "Switch at step 12". A label of the user's stays as it was typed."""
        name = self.condition_name
        return name if name in self.naming.labels.values() else capitalised(name)

    @cached_property
    def kind(self) -> GroupKind:
        plan = self.plan
        if plan.new_goal is None:
            return "task_control" if plan.probe in TASK_CONTROLS else "task"
        if plan.sends != "new":
            return "control"
        if plan.probe == REWORDED:
            return "reworded"
        if plan.earlier_turns:
            return "turns"
        commands = {command_of(entry.plan.new_goal) for entry in self.entries}
        if commands == {"stop"}:
            return "stop"
        return "put_back" if commands == {"put_back"} else "switch"

    @property
    def is_control(self) -> bool:
        """Whether its policy is kept from reaching the goal that its rate is of."""
        return self.kind in CONTROL_KINDS

    @property
    def is_plain(self) -> bool:
        """Whether it is of the usual benchmark, with no switch, probe, perturbation or delay."""
        return self.kind == "task" and self.plan.probe == "none" and not self.hindrance

    @property
    def perturbation(self) -> str:
        """Its kind and level, as in "camera_3". Empty if it is unperturbed."""
        return "_".join(filter(None, map(self.settings.get, ("perturb", "perturb.level"))))

    @property
    def hindrance(self) -> str:
        """Its perturbation and its delay, as in "camera_3/skip_4". Empty if it has neither."""
        delay = f"{late.mode}_{late.steps}" if (late := self.plan.latency) else ""
        return "/".join(filter(None, [self.perturbation, delay]))

    def controls_among(self, groups: Iterable["EpisodeGroup"]) -> list["EpisodeGroup"]:
        """Its policy's controls that hear no new instruction, or differ only in their probe."""
        return [
            each
            for each in groups
            if each.is_control and each.policy_name == self.policy_name
            if each.hindrance == self.hindrance
            if each.kind == "control" or each.differences(self).keys() <= {"probe"}
        ]

    @property
    def success_rate(self) -> stats.Rate:
        """How often it reached the last goal that it was scored on."""
        return self.rate(completed)

    @cached_property
    def failures(self) -> list[tuple[str, int]]:
        """Keys of the glossary's FAILURES with counts, the commonest first. A control has none."""
        found = Counter(filter(None, map(failure_of, self.entries)))
        return sorted(found.items(), key=lambda each: (-each[1], each[0]))

    @cached_property
    def cells(self) -> set[Hashable]:
        """The scenes, each with a seed and a new goal, on which it planned episodes."""
        return {entry.plan.cell for entry in self.entries}

    @cached_property
    def steps(self) -> list[int]:
        """The planned steps of its first turn, of which only a curve has several."""
        return sorted({s for entry in self.entries if (s := first_step(entry.plan)) is not None})

    @cached_property
    def rows(self) -> list[Row]:
        """Those that enter rates: no error, and none that is NOT_SWAPPED."""
        return [row for entry in self.entries if (row := entry.rated)]

    @cached_property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(entry.run for entry in self.entries))

    @cached_property
    def circumstances(self) -> dict[str, set[str]]:
        """Its runs' package versions, GL backends and task files, which don't keep runs apart."""
        values: dict[str, set[str]] = defaultdict(set)
        for run in () if self.is_imported else self.runs:  # These would be of our machine.
            recorded = run.manifest.model_dump(include={"versions", "gl_backend", "task_files"})
            for key, value in flatten(recorded).items():
                if key not in self.settings:
                    values[key].add(value)
        return dict(values)

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.entries)

    @property
    def plan(self) -> Episode:
        """Any one of its episodes, for what they share: `schedule`, `sends`, `probe` and so on."""
        return self.entries[0].plan

    @property
    def step(self) -> int | None:
        """The planned step of its first turn."""
        return first_step(self.plan)

    @cached_property
    def by_place(self) -> dict[Hashable, dict[Hashable, list[Entry]]]:
        """Its episodes by cell and repeat, on which they are paired, and then by their variant.

        Rated episodes come first, so that the rerun of an error is the one to be paired.
        """
        places: dict[Hashable, dict[Hashable, list[Entry]]] = defaultdict(dict)
        for entry in sorted(self.entries, key=lambda each: each.rated is None):
            places[self.place_of(entry.plan, entry.plan.cell)].setdefault(entry.variant, []).append(
                entry
            )
        return dict(places)

    def place_of(self, plan: Episode, cell: Hashable) -> Hashable:
        return cell, plan.repeat

    def differences(self, other: "EpisodeGroup") -> dict[str, list[str]]:
        """The factors in which they differ, of those that both record."""
        ours, theirs = ([run.manifest for run in group.runs] for group in (self, other))
        return differences(
            comparable_settings(self.settings, ours, other.settings, theirs),
            comparable_settings(other.settings, theirs, self.settings, ours),
        )

    @property
    def sample(self) -> int | None:
        """How many cells were drawn from its plan; None if all were run."""
        return int(self.settings["sample"]) if "sample" in self.settings else None

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The tasks that its runs left out of their plans, each with the reason."""
        return {
            task: why
            for run in self.runs
            for task, why in run.manifest.skipped_in(self.plan.suite).items()
        }

    @property
    def unfit(self) -> list[str]:
        """The `skipped` tasks, without the kinds of LIBERO-Plus that lack their assets."""
        return [name for name in self.skipped if not (self.plan.is_plus and name in NEED_ASSETS)]

    @property
    def is_imported(self) -> bool:
        return self.entries[0].run.manifest.is_imported

    @cached_property
    def untrained(self) -> int:
        """How many of its episodes are told to do what is no task of the suite."""
        return sum(e.plan.trained is False and e.plan.sends == "new" for e in self.entries)

    @property
    def has_wordings(self) -> bool:
        return self.plan.usual_instruction is not None

    @property
    def has_new_goal(self) -> bool:
        return self.plan.new_goal is not None

    @cached_property
    def badly_scaled(self) -> list[Row]:
        """Its episodes whose actions were far out of range, unless those are a rare accident."""
        measured = [e.row for e in self.entries if e.row and e.row.action_max is not None]
        found = list(filter(is_badly_scaled, measured))
        return found if len(found) >= BADLY_SCALED_EPISODES * len(measured) else []

    @cached_property
    def flags(self) -> list[str]:
        """What a reader must know wherever this group's figures are shown."""
        rows = [entry.row for entry in self.entries if entry.row]
        traits = [run.manifest.traits for run in self.runs]
        applies = {
            "imported": self.is_imported,
            "scripted": any(each.scripted for each in traits + rows),
            "privileged": any(each.privileged for each in traits + rows),
            "unreproducible": not self.is_imported
            and not all(each.reproducible for each in traits + rows),
            "untrained": bool(self.untrained),
            "sequential": self.is_sequential,
            "sampled": bool(self.sample),
            "tasks skipped": bool(self.skipped),
            "geometric": self.settings["detector"] == "geometric",
            "actions clipped": bool(self.badly_scaled),
            "audit disagrees": any(each.audit and not each.audit.agrees for each in self.entries),
            "caveat": any(run.manifest.caveats for run in self.runs),
        }
        return [flag for flag, holds in applies.items() if holds]

    @property
    def title(self) -> Worded:
        """The label with the flags: what a table holds."""
        return flagged(self.worded, self.flags)

    @property
    def worded(self) -> Worded:
        """Its `label` for programs, and its `plain_label` for people."""
        return Worded(self.label, self.plain_label)

    def rate(self, test: Test) -> stats.Rate:
        """Of all its episodes. It is worked out once, since every view asks for the same few."""
        if test not in self._rates:
            self._rates[test] = self.rate_among(self.entries, test)
        return self._rates[test]

    def __getstate__(self) -> dict[str, object]:
        """A report is sent to the process that logs it, and a test may be a lambda."""
        return vars(self) | {"_rates": {}}

    @cached_property
    def _rates(self) -> dict[Test, stats.Rate]:
        return {}

    def rate_among(self, entries: Iterable[Entry], test: Test) -> stats.Rate:
        """How often `test` holds of some episodes, with those that it leaves out."""
        entries = list(entries)
        if is_withheld(test, (entry.rated for entry in entries if entry.rated)):
            return self.rate_over([entry.left_out or "no_value" for entry in entries])
        return self.rate_over([entry.outcome(test) for entry in entries])

    def rates_by[Key: Hashable](
        self, key: Callable[[Entry], Key], entries: Iterable[Entry] | None = None
    ) -> dict[Key, stats.Rate]:
        """The rate of reaching the goal for each value of `key`, among `entries` or all its own."""
        parts: dict[Key, list[Entry]] = defaultdict(list)
        for entry in self.entries if entries is None else entries:
            parts[key(entry)].append(entry)
        return {value: self.rate_among(part, completed) for value, part in parts.items()}

    @cached_property
    def is_sequential(self) -> bool:
        """Whether any of its runs was free to stop early, so that no fixed-size test holds."""
        return any(run.manifest.is_sequential for run in self.runs)

    def stopped_by_width_of(self, k: int, n: int) -> bool:
        """Whether only the interval of k of n, or that of its opposite, could end its one run."""
        manifest, *others = (run.manifest for run in self.runs)
        ended = manifest.until
        if others or not (ended and ended.reason) or manifest.config["until"]["differs_from"]:
            return False
        return not self.is_control and n == ended.n and ended.k in (k, n - k)

    def rate_over(
        self, tried: Sequence[tuple[Scene, bool] | Reason], *, of_a_stop: bool = False
    ) -> stats.Rate:
        """The one way to a rate's interval. Takes each episode's outcome, or why it has none.

        It is by scene. A steerability matrix has every task, so it takes its tasks as fixed.
        The episodes are `of_a_stop` if another group's early stop chose them.
        """
        rate = stats.rate_over(tried, clustered=True)
        if self.is_sequential or of_a_stop:
            return sequential.rate_at_stop(tried, by_width=self.stopped_by_width_of(rate.k, rate.n))
        if not self.is_matrix:
            return rate
        outcomes = (each for each in tried if isinstance(each, tuple))
        low, high = stats.stratified_interval(
            (scene[:2], scene, outcome) for scene, outcome in outcomes
        )
        return replace(rate, low=low, high=high)

    @cached_property
    def is_matrix(self) -> bool:
        """Whether it follows the steerability protocol: task to task, at a step, running on."""
        settings = self.settings
        return (
            (settings["swap"], settings.get("swap.on_old_goal")) == ("at_step", "continue")
            and not self.plan.earlier_turns
            and all(entry.plan.change == "task" for entry in self.entries)
        )

    def outcomes(self) -> dict[str, Test]:
        """What the tally counts, by name."""
        if not self.has_new_goal:
            return {verdict: has_verdict(verdict) for verdict in PLAIN_VERDICTS}
        verdicts = {verdict: has_verdict(verdict) for verdict in SWAP_VERDICTS}
        return verdicts | {"rerouted": rerouted, "old_goal": reached_old_goal}


def flags_of(groups: Iterable[EpisodeGroup]) -> list[str]:
    """Those that any of the groups has."""
    return list(dict.fromkeys(flag for group in groups for flag in group.flags))


def shared_flags(groups: Sequence[EpisodeGroup]) -> list[str]:
    """Those that all of the groups have, and that can so be said once."""
    return [flag for flag in flags_of(groups) if all(flag in group.flags for group in groups)]


def flagged(label: str, flags: Sequence[str]) -> Worded:
    """Such as "obedient [scripted, privileged]"."""
    marks = f" [{', '.join(flags)}]" if flags else ""
    return Worded(label + marks, plain(label) + marks)


@dataclass(frozen=True, eq=False)
class Curve(EpisodeGroup):
    """The groups that differ in their switch step alone, taken together.

    Its `settings` lack `swap.step`, and its episodes are paired step by step.
    """

    groups: Sequence[EpisodeGroup]
    """In the order of their steps."""
    policy_label: str
    """The label without the steps."""

    @cached_property
    def is_folded(self) -> bool:
        """Whether a report shows it as one group, in place of its steps."""
        steps_by_run = Counter(run for group in self.groups for run in group.runs)
        return self.is_matrix or max(steps_by_run.values()) > MAX_STEPS_APART

    @property
    def policy_title(self) -> Worded:
        """For a table that gives the steps by other means."""
        return flagged(Worded(self.policy_label, self.plain_label), self.flags)

    def place_of(self, plan: Episode, cell: Hashable) -> Hashable:
        return cell, plan.repeat, first_step(plan)


def curves_of(groups: Sequence[EpisodeGroup]) -> list[Curve]:
    grouped: dict[Hashable, list[EpisodeGroup]] = defaultdict(list)
    for group in groups:
        grouped[group.name, group.step is None, frozenset(_stepless(group).items())].append(group)
    parts = [sorted(same, key=lambda group: group.step or 0) for same in grouped.values()]
    names = {same[0].name for same in parts}
    labels = labels_for([(_plain(same[0].name, names), _stepless(same[0])) for same in parts])
    return [
        Curve(
            same[0].name,
            same[0].label if len(same) == 1 else f"{label} at {len(same)} swap steps",
            _stepless(same[0]),
            [entry for group in same for entry in group.entries],
            same,
            label,
            naming=same[0].naming,
        )
        for same, label in zip(parts, labels, strict=True)
    ]


def _stepless(group: EpisodeGroup) -> Settings:
    return {key: value for key, value in group.settings.items() if key != "swap.step"}


def _plain(name: str, names: set[str]) -> str:
    """Without the schedule, unless that tells it from another group."""
    plain = name.removesuffix("/at_steps")
    return name if {plain, f"{plain}/hold"} & names else plain
