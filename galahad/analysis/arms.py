"""An arm: the planned episodes that share a name and every setting, with what came of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from galahad.analysis import stats
from galahad.analysis.left_out import NOT_SWAPPED, LeftOut, Reason, count_reasons, in_words
from galahad.analysis.names import Naming, protocol_name
from galahad.analysis.settings import Settings, differences, first_step, flatten, known_to
from galahad.analysis.table import Worded, plain
from galahad.records.audit import Audit
from galahad.records.migration import as_stored
from galahad.records.run import Run
from galahad.records.schema import REWORDED, Episode, Row

Test = Callable[[Row], bool | None]
"""Whether an episode had some outcome. None leaves the episode out of the denominator."""

Scene = tuple[str, str, int]
"""The suite, the task and the trial."""

SWAP_VERDICTS = ("COMPLETED_B", "GRASPED_B", "KEPT_A", "NEITHER")
PLAIN_VERDICTS = ("SUCCESS", "FAILURE")
COUNT_COLUMNS = ("n", "scenes", "error", "missing", "NOT_SWAPPED")
"""The headings of `Counts.cells()`, which belong beside every rate."""
TASK_CONTROLS = ("nonsense", "occ", "do_nothing")
"""The probes under which a policy can't know or do its task."""
BADLY_SCALED_EPISODES = 0.1
"""The share of an arm's episodes from which badly scaled actions are flagged."""


def completed(row: Row) -> bool:
    """It reached the new goal or, in the plain benchmark, the task's."""
    return row.verdict in ("COMPLETED_B", "SUCCESS")


def rerouted(row: Row) -> bool | None:
    return row.rerouted


def reached_old_goal(row: Row) -> bool | None:
    return row.success_old_goal


def ended_untold(row: Row) -> bool:
    """It is NEITHER only because the old goal ended it too soon for the detector to tell."""
    return row.verdict == "NEITHER" and row.success_old_goal is None


def is_badly_scaled(row: Row) -> bool:
    """Often twice the simulator's range, or ever ten times. A sound policy overshoots a little."""
    largest, share = row.action_max or 0, row.actions_out_of_range or 0
    return largest >= 10 or (largest >= 2 and share >= 0.25)


@cache
def has_verdict(verdict: str) -> Test:
    return lambda row: row.verdict == verdict


def rate_of(rows: Iterable[Row | None], test: Test, *, clustered: bool = False) -> stats.Rate:
    """Over every planned episode, with None for a missing one, so that none drops out unseen.

    The interval is Wilson's, or the one clustered by scene.
    """
    return stats.rate_over((outcome_of(row, test) for row in rows), clustered=clustered)


def outcome_of(row: Row | None, test: Test) -> tuple[Scene, bool] | Reason:
    """The episode's scene and outcome, or the reason why it is left out of this rate."""
    if row is None:
        return "missing"
    if reason := why_left_out(row):
        return reason
    outcome = test(row)
    return "no_value" if outcome is None else (row.scene, bool(outcome))


def why_left_out(row: Row | None) -> Reason | None:
    """Why the episode is in no rate at all; None if it is rated."""
    if row is None:
        return "missing"
    if row.status == "error":
        return "error"
    return row.not_swapped_reason or ("unexplained" if row.verdict == "NOT_SWAPPED" else None)


def is_rated(row: Row) -> bool:
    return why_left_out(row) is None


@dataclass(frozen=True)
class Entry:
    """A planned episode."""

    run: Run
    plan: Episode
    row: Row | None
    """None while it is missing."""
    audit: Audit | None

    @classmethod
    def of(cls, run: Run, plan: Episode, row: Row | None, audit: Audit | None) -> "Entry":
        """With the row's verdict as rates count it: an imported one has its authors' outcome."""
        if row is not None and row.reported_success is not None and row.status == "ok":
            verdict = "SUCCESS" if row.reported_success else "FAILURE"
            return cls(run, plan, row.model_copy(update={"verdict": verdict}), audit)
        return cls(run, plan, row, audit)

    @property
    def restated(self) -> bool:
        """Whether episodes.jsonl gives it a verdict that no rate counts."""
        return self.row is not None and as_stored(self.row).verdict != self.row.verdict

    @property
    def status(self) -> str:
        return "missing" if self.row is None else self.row.status

    @cached_property
    def variant(self) -> Hashable:
        """What tells it from the other episodes of its cell and step: all that it was told."""
        plan = self.plan
        earlier = tuple((turn.instruction, turn.goal) for turn in plan.earlier_turns)
        return plan.instruction_A, earlier, plan.instruction_B, self.told_tags

    @property
    def told_tags(self) -> frozenset[tuple[str, str]]:
        """The tags of what it was told. An imported episode's may be measurements of any kind."""
        return frozenset(() if self.run.manifest.is_imported else self.plan.tags.items())

    @cached_property
    def design(self) -> Hashable:
        """Equal for the repeats and the reruns of one episode, and for no others of its arm."""
        return self.plan.cell, first_step(self.plan), self.variant

    @cached_property
    def rated(self) -> Row | None:
        """Its row, if that enters rates."""
        return self.row if self.row is not None and is_rated(self.row) else None

    def outcome(self, test: Test) -> tuple[Scene, bool] | Reason:
        if (row := self.rated) and (found := test(row)) is not None:
            return row.scene, bool(found)
        return why_left_out(self.row) or "no_value"


@dataclass(frozen=True)
class Counts:
    """n + error + missing + not_swapped is the plan. `scenes` are those of the n."""

    n: int
    scenes: int
    error: int
    missing: int
    not_swapped: int
    reasons: LeftOut = ()
    """Those three again, with NOT_SWAPPED split by its reason."""

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Counts":
        rated = [entry.plan.scene for entry in entries if entry.rated]
        statuses = [entry.status for entry in entries]
        ok, error, missing = map(statuses.count, ("ok", "error", "missing"))
        reasons = count_reasons(filter(None, (why_left_out(entry.row) for entry in entries)))
        return cls(len(rated), len(set(rated)), error, missing, ok - len(rated), reasons)

    @property
    def ok(self) -> int:
        return self.n + self.not_swapped

    @property
    def planned(self) -> int:
        return self.ok + self.error + self.missing

    def cells(self) -> tuple[int, ...]:
        return self.n, self.scenes, self.error, self.missing, self.not_swapped

    def left_out(self) -> str:
        """Such as "left out: 2 did not run"; empty if every episode is rated."""
        return f"left out: {in_words(self.reasons)}" if self.reasons else ""

    def by_name(self) -> dict[str, int]:
        reasons = dict(self.reasons)
        return {
            "planned": self.planned,
            "ok": self.ok,
            "n": self.n,
            "scenes": self.scenes,
            "error": self.error,
            "missing": self.missing,
            "not_swapped": self.not_swapped,
            **{f"not_swapped_{reason}": reasons.get(reason, 0) for reason in NOT_SWAPPED},
            "left_out": self.planned - self.n,
        }


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    """The rows' `arm`, which several arms may share."""
    label: str
    """The name, and the settings that tell it from the others of that name."""
    settings: Settings
    entries: Sequence[Entry]
    naming: Naming = field(default=Naming(""), kw_only=True)

    @property
    def policy_name(self) -> str:
        """For people to read, as is `condition_name`. A label of the user's takes its place."""
        name = self.naming.policy or self.label
        return self.naming.labels.get(name, name)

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
    def is_control(self) -> bool:
        """Whether its policy is kept from reaching the goal that its rate is of."""
        if self.has_new_goal:
            return self.plan.sends != "new" or self.plan.probe == REWORDED
        return self.plan.probe in TASK_CONTROLS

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
        """Each value that its runs have of what is too slight or too particular to be a setting."""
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
        """Its episodes by what they are paired on, and then by their variant.

        Rated episodes come first, so that the rerun of an error is the one to be paired.
        """
        places: dict[Hashable, dict[Hashable, list[Entry]]] = defaultdict(dict)
        for entry in sorted(self.entries, key=lambda each: each.rated is None):
            places[self._place(entry.plan)].setdefault(entry.variant, []).append(entry)
        return dict(places)

    def _place(self, plan: Episode) -> Hashable:
        return plan.cell, plan.repeat

    def differences(self, other: "Arm") -> dict[str, list[str]]:
        """The factors in which they differ, of those that both of their formats record."""
        ours, theirs = self.settings, other.settings
        if self._format < other._format:
            theirs = known_to(ours, theirs)
        elif other._format < self._format:
            ours = known_to(theirs, ours)
        return differences(ours, theirs)

    @property
    def _format(self) -> int:
        return max(run.manifest.format_version for run in self.runs)

    @property
    def sample(self) -> int | None:
        """How many cells were drawn from its plan; None if all were run."""
        return int(self.settings["sample"]) if "sample" in self.settings else None

    @cached_property
    def skipped(self) -> dict[str, str]:
        """The tasks that its runs left out of their plans, each with the reason."""
        return {task: why for run in self.runs for task, why in run.manifest.skipped.items()}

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
        """What a reader must know wherever this arm's figures are shown."""
        rows = [entry.row for entry in self.entries if entry.row]
        traits = [run.manifest.traits for run in self.runs]
        applies = {
            "imported": self.is_imported,
            "scripted": any(each.scripted for each in traits + rows),
            "privileged": any(each.privileged for each in traits + rows),
            "unreproducible": not self.is_imported
            and not all(each.reproducible for each in traits + rows),
            "untrained": bool(self.untrained),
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
        return Worded(self.label, self.plain_label)

    def rate(self, test: Test, *, clustered: bool = False) -> stats.Rate:
        """Worked out once for each test, since every view asks for the same few."""
        if (test, clustered) not in self._rates:
            self._rates[test, clustered] = (
                self.rate_among(self.entries, test)
                if clustered
                else stats.rate_over((e.outcome(test) for e in self.entries), clustered=False)
            )
        return self._rates[test, clustered]

    def __getstate__(self) -> dict[str, object]:
        """A report is sent to the process that logs it, and a test may be a lambda."""
        return vars(self) | {"_rates": {}}

    @cached_property
    def _rates(self) -> dict[tuple[Test, bool], stats.Rate]:
        return {}

    def rate_among(self, entries: Iterable[Entry], test: Test) -> stats.Rate:
        """Clustered by scene. A matrix takes its tasks as fixed, and measures the spread."""
        tried = [entry.outcome(test) for entry in entries]
        rate = stats.rate_over(tried, clustered=True)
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


def flags_of(arms: Iterable[Arm]) -> list[str]:
    """Those that any of the arms has."""
    return list(dict.fromkeys(flag for arm in arms for flag in arm.flags))


def shared_flags(arms: Sequence[Arm]) -> list[str]:
    """Those that all of the arms have, and that can so be said once."""
    return [flag for flag in flags_of(arms) if all(flag in arm.flags for arm in arms)]


def flagged(label: str, flags: Sequence[str]) -> Worded:
    marks = f" [{', '.join(flags)}]" if flags else ""
    return Worded(label + marks, plain(label) + marks)
