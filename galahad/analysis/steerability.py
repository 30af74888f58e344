"""The steerability matrix: how often a policy can be turned from each task to each other one.

Its ceiling is the rate at step 0, where the new instruction comes first.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.episodes import Entry, completed
from galahad.analysis.groups import Curve, EpisodeGroup
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate
from galahad.analysis.table import OF_ALL_NOTE, Cell, Share, Table, Worded
from galahad.records.schema import Episode, Row
from galahad.tasks.goals import Goal, command_of

type PairKey = tuple[str, str, Goal]
"""The suite, the source task, and the target's goal."""
REMARKS = {
    "never_reached": "never reached, even from the start",
    "never_after_switch": "reached from the start, never after a switch",
    "held_at_start": "the goal held from the first step",
    "reached_untold": "reached without being asked for",
}
TOO_HARD = ("never_reached", "never_after_switch")
"""The remarks on a pair that may be impossible. With the others it may be trivially true."""
UNEVEN = (
    "No steerability score: its runs planned some pairs or steps more often, and those weigh more "
    "in its rate. Report on runs of equal trials, or on each alone."
)
MIN_FAILURES = 3
"""Fewer failures than this say nothing of whether a thing can be done."""
_WHEN = frozenset({"swap", "swap.step", "swap.queue"})
"""The factors that say when an instruction takes over, which at step 0 is at once."""
PAIR_COLUMNS = Worded("source", "first instruction"), Worded("target", "new instruction")
MEASURES = {
    "score": "score, over all steps",
    "any_order": "even if it finished the first task before",
    "wide_on": "that, with the wider 'on' (as ReSteer)",
    "after_start": "without step 0",
    "from_start": "from the start (ceiling)",
}


def succeeded_widely(row: Row) -> bool | None:
    return row.success_wide_on


def reached_in_any_order(row: Row) -> bool:
    """ReSteer's rule, under which the cancelled task may be finished first."""
    return completed(row) or bool(row.cancelled_goal_first)


@dataclass(frozen=True)
class TaskPair:
    """One source task and one target, over all steps and scenes."""

    plan: Episode
    """Any one of its episodes."""
    rate: Rate
    remarks: dict[str, int]
    """Keys of REMARKS, each with the number of episodes that show it."""

    @property
    def source(self) -> str:
        return self.plan.instruction_A

    @property
    def target(self) -> str:
        return self.plan.instruction_B or ""


@dataclass(frozen=True)
class Matrix:
    """One policy's switches from task to task, over all steps."""

    curve: Curve
    results: GroupedResults

    @cached_property
    def start(self) -> EpisodeGroup | None:
        return from_start_group(self.curve, self.results)

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """`score`, `any_order` and, if there are any, `wide_on`, `after_start` and `from_start`.

        Those of an uneven matrix are of no episodes: its pairs and steps don't weigh the same.
        """
        curve = self.curve
        rates = {"score": curve.success_rate}
        rates["any_order"] = curve.rate(reached_in_any_order)
        if curve.plan.wide_on is not None:
            rates["wide_on"] = curve.rate(succeeded_widely)
        if later := [entry for group in curve.groups if group.step for entry in group.entries]:
            rates["after_start"] = curve.rate_among(later, completed)
        if self.start_entries:
            rates["from_start"] = curve.rate_among(self.start_entries, completed)
        return dict.fromkeys(rates, Rate(0, 0, 0, 1)) if self.is_uneven else rates

    @cached_property
    def start_entries(self) -> list[Entry]:
        """The from-start episodes of this matrix's pairs. Another run may have other pairs too."""
        entries = self.start.entries if self.start else ()
        return [entry for entry in entries if _key(entry.plan) in self._by_pair]

    @cached_property
    def start_rates(self) -> dict[Goal, Rate]:
        """The ceiling of each target."""
        return self.curve.rates_by(lambda entry: entry.plan.cell[-1], self.start_entries)

    @cached_property
    def is_uneven(self) -> bool:
        """Whether some pairs or steps were planned more often than others."""
        curve = self.curve
        if curve.sample and curve.is_sequential and len(curve.runs) == 1:
            return False  # What a stop leaves of an even sample is uneven only by chance.
        sizes = Counter((e.plan.task, e.plan.new_goal, e.plan.planned_step) for e in curve.entries)
        has_gaps = not curve.sample and len(sizes) < len(self._by_pair) * len(curve.groups)
        # A sample gives each pair and step its share of cells, to within one.
        repeats = 1 + max(entry.plan.repeat for entry in curve.entries) if curve.sample else 0
        return has_gaps or max(sizes.values()) - min(sizes.values()) > len(curve.runs) * repeats

    @cached_property
    def _by_pair(self) -> dict[PairKey, list[Entry]]:
        return _by_pair(self.curve.entries)

    @cached_property
    def pairs(self) -> list[TaskPair]:
        everyones = _by_pair(entry for entry in self.results.entries if entry.plan.new_goal)
        by_target: dict[Goal | None, list[Row]] = defaultdict(list)
        for entry in self.start_entries:
            by_target[entry.plan.new_goal] += filter(None, [entry.rated])
        return [
            TaskPair(
                entries[0].plan,
                self.curve.rate_among(entries, completed),
                dict(_too_hard(entries, by_target[entries[0].plan.new_goal]))
                | dict(_too_easy(everyones[key])),
            )
            for key, entries in sorted(self._by_pair.items())
        ]


def matrices_of(results: GroupedResults) -> list[Matrix]:
    """A run of step 0 alone is no matrix of its own if it is there as another's ceiling."""
    found = [Matrix(curve, results) for curve in results.curves if curve.is_matrix]
    ceilings = {each.start for each in found if each.curve.groups[-1].step}
    return [each for each in found if each.curve.groups[-1] not in ceilings]


def _key(plan: Episode) -> PairKey:
    return plan.suite, plan.task, tuple(sorted(plan.new_goal or ()))


def _by_pair(entries: Iterable[Entry]) -> dict[PairKey, list[Entry]]:
    pairs: dict[PairKey, list[Entry]] = defaultdict(list)
    for entry in entries:
        pairs[_key(entry.plan)].append(entry)
    return dict(pairs)


def _too_hard(entries: Sequence[Entry], starts: Sequence[Row]) -> Iterator[tuple[str, int]]:
    """By one policy's episodes of a pair, and its from-start ones of that target in any scene."""
    later = [row for entry in entries if (row := entry.rated) and row.planned_step]
    if not starts or any(map(completed, later)):
        return
    if any(map(completed, starts)):
        if len(later) >= MIN_FAILURES:
            yield "never_after_switch", len(later)
    elif len(starts) + len(later) >= MIN_FAILURES:
        yield "never_reached", len(starts) + len(later)


def _too_easy(entries: Sequence[Entry]) -> Iterator[tuple[str, int]]:
    """By every group's episodes of a pair: a control's, or another policy's, tell as much."""
    reached = [
        (entry.plan, row)
        for entry in entries
        if (row := entry.row) and row.t_new_goal is not None and not entry.plan.earlier_turns
    ]
    early = [row for _, row in reached if row.verdict == "NOT_SWAPPED"]
    unasked = [row for plan, row in reached if plan.sends != "new" and row.verdict != "NOT_SWAPPED"]
    at_start = sum(row.t_new_goal == 0 for row in early)
    if at_start:
        yield "held_at_start", at_start
    if untold := len(early) - at_start + len(unasked):
        yield "reached_untold", untold


def from_start_group(curve: Curve, results: GroupedResults) -> EpisodeGroup | None:
    """Of its policy's groups at step 0, the one that has most of the curve's cells."""
    plan = curve.plan
    if plan.sends != "new" or plan.earlier_turns or command_of(plan.new_goal):
        return None
    # A name that the user gave may be all that tells two checkpoints apart.
    found = [
        group
        for group in results.groups
        if (group.step, group.plan.sends) == (0, "new")
        and _given_name(group) == _given_name(curve)
        and curve.groups[0].differences(group).keys() <= _WHEN
    ]

    def worth(group: EpisodeGroup) -> tuple[int, bool]:
        return len(curve.cells & group.cells), group in curve.groups

    return max(found, key=worth, default=None)


def _given_name(group: EpisodeGroup) -> str:
    return group.name.replace(f"/{group.plan.schedule}", "", 1)


def with_start(curve: Curve, start: EpisodeGroup) -> list[tuple[Entry, Entry | None]]:
    """Each of the curve's episodes after step 0, with its from-start episode if one was planned."""
    pairs: list[tuple[Entry, Entry | None]] = []
    for group in curve.groups:
        if group.step != 0:
            partners = {id(ours): theirs for ours, theirs in GroupComparison(group, start).matched}
            pairs += [(entry, partners.get(id(entry))) for entry in group.entries]
    return pairs


def tables(results: GroupedResults, matrices: Sequence[Matrix]) -> list[Table]:
    return [_scores(matrices), _by_step(results), _pairs_table(matrices), _remarks(matrices)]


def _scores(matrices: Sequence[Matrix]) -> Table:
    rows: list[list[Cell]] = [
        [matrix.curve.policy_title, MEASURES[name], rate]
        for matrix in matrices
        for name, rate in matrix.rates.items()
    ]
    notes = [
        "The score is the share of episodes that left the first task and reached the new one's "
        "goal. The 95% interval takes the tasks and steps as fixed, and the scenes as a sample.",
        *(f"{matrix.curve.plain_label}: {' '.join(_facts(matrix))}" for matrix in matrices),
    ]
    columns = ["policy", "measure", "followed"]
    return Table("steerability", "Steerability", columns, rows, notes, keys=2)


def _facts(matrix: Matrix) -> Iterator[str]:
    curve, pairs = matrix.curve, matrix.pairs
    yield (
        f"{count_of(len(pairs), 'pair')} of tasks, {count_of(len(curve.groups), 'step')}, "
        f"{count_of(curve.counts.scenes, 'scene')}, {curve.settings['detector']} detector."
    )
    if not matrix.start_entries:
        yield "There is no ceiling: add a run at step 0 to the report."
    if matrix.is_uneven:
        yield UNEVEN
    remarked = Counter(remark for pair in pairs for remark in pair.remarks)
    for remark, words in REMARKS.items():
        if remarked[remark]:
            yield f"{words.capitalize()}: {count_of(remarked[remark], 'pair')}."


def _by_step(results: GroupedResults) -> Table:
    """A line a step, so the reasons for what is left out are given once for each curve."""
    rows: list[list[Cell]] = []
    notes = ["The 95% interval is clustered by scene."]
    for curve in results.folded:
        if len(curve.groups) > 1:
            title = curve.policy_title
            rows += [[title, group.step, *_in_a_line(group)] for group in curve.groups]
            if left_out := curve.counts.left_out():
                notes.append(f"{curve.plain_label}, {left_out}.")
    columns = ["policy", "step", "followed", "n", "rate", "low", "high", "left out", "of all"]
    return Table("by_step", "By switch step", columns, rows, [*notes, OF_ALL_NOTE], keys=2)


def _in_a_line(group: EpisodeGroup) -> list[Cell]:
    rate = group.success_rate
    shares = [rate.value, rate.low, rate.high, rate.if_all_failed]
    value, low, high, of_all = (Share(each or 0) if rate.n else None for each in shares)
    return [rate.k, rate.n, value, low, high, rate.n_left_out, of_all]


def _pairs_table(matrices: Sequence[Matrix]) -> Table:
    rows: list[list[Cell]] = [
        [matrix.curve.policy_title, pair.source, pair.target, pair.rate]
        for matrix in matrices
        for pair in matrix.pairs
    ]
    columns = ["policy", *PAIR_COLUMNS, "followed"]
    title = "Steerability by pair of tasks"
    return Table("steerability_pairs", title, columns, rows, keys=3, detail=True)


def _remarks(matrices: Sequence[Matrix]) -> Table:
    rows: list[list[Cell]] = [
        [matrix.curve.policy_title, pair.source, pair.target, REMARKS[remark], count]
        for matrix in matrices
        for pair in matrix.pairs
        for remark, count in pair.remarks.items()
    ]
    note = (
        "Records can't prove that a pair is impossible, only that this policy never did it. "
        '"Without being asked for" means before the switch, by any policy here, or in a control. '
        "All of these pairs stay in the score."
    )
    columns = ["policy", *PAIR_COLUMNS, "remark", "episodes"]
    title = "Pairs that may be impossible or trivially true"
    return Table("steerability_remarks", title, columns, rows, [note], keys=3, detail=True)
