"""The main tables: by group and swap step, by separation, matched pairs, and one cell."""

import math
from collections.abc import Sequence

from galahad.analysis import stats
from galahad.analysis.comparisons import PAIRED_COLUMNS, PAIRED_NOTE, Comparison
from galahad.analysis.episodes import (
    COUNT_COLUMNS,
    SWAP_VERDICTS,
    Counts,
    Entry,
    completed,
    has_verdict,
    reached_old_goal,
    rerouted,
    why_left_out,
)
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import listed
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import WORDS
from galahad.analysis.table import Cell, PValue, Table, Worded
from galahad.errors import InputError, unknown
from galahad.records.schema import REWORDED
from galahad.records.words import outcome_words
from galahad.tasks.goals import goal_words

BANDS = {"< 0.25 m": 0.25, "0.25-0.32 m": 0.32, ">= 0.32 m": math.inf}
"""Each band of A-B separation, with the bound that it stays under."""
UNKNOWN_BAND = "unknown"
CLUSTERED_NOTE = "In brackets: the 95% interval, clustered by scene."


def by_group(results: GroupedResults) -> list[Table]:
    swaps = [group for group in results.groups if group.has_new_goal]
    rates, verdicts = [], []
    for group in swaps:
        key = [group.title, group.step]
        tests = (completed, rerouted, reached_old_goal)
        rates.append([*key, *(group.rate(t) for t in tests), *group.counts.cells()])
        shares = [group.rate(has_verdict(name)) for name in SWAP_VERDICTS]
        verdicts.append([*key, *shares, *group.counts.cells()])
    plain: list[list[Cell]] = [
        [
            group.title,
            group.rate(completed),
            group.rate(completed).unclustered,
            *group.counts.cells(),
        ]
        for group in results.groups
        if not group.has_new_goal
    ]
    return [
        Table(
            "by_arm",
            "By policy and condition",
            ["arm", "swap step", "COMPLETED_B", "re-route", "old goal", *COUNT_COLUMNS],
            rates,
            [f"{CLUSTERED_NOTE} Each planned episode is scored, an error, not run or no test."],
            keys=2,
            detail=all(group not in results.overview for group in swaps),
        ),
        Table(
            "verdicts",
            "What the policy did",
            ["arm", "swap step", *SWAP_VERDICTS, *COUNT_COLUMNS],
            verdicts,
            [CLUSTERED_NOTE],
            keys=2,
            detail=True,
        ),
        Table(
            "benchmark",
            "Task success, with no switch",
            ["arm", "SUCCESS", "SUCCESS (Wilson)", *COUNT_COLUMNS],
            plain,
            ["In brackets: the 95% interval clustered by scene, and Wilson's."],
        ),
    ]


def band_of(entry: Entry) -> str:
    separation = entry.row.separation if entry.row else None
    if separation is None:
        return UNKNOWN_BAND
    return next(band for band, bound in BANDS.items() if separation < bound)


def bands_of(group: EpisodeGroup) -> dict[str, list[Entry]]:
    """The bands that the group has episodes in; none if its goals have no separation.

    A group with no rated episode keeps its unknown band, so that it doesn't vanish from a table.
    """
    bands: dict[str, list[Entry]] = {band: [] for band in (*BANDS, UNKNOWN_BAND)}
    for entry in group.entries:
        bands[band_of(entry)].append(entry)
    filled = {band: entries for band, entries in bands.items() if entries}
    has_none = filled.keys() == {UNKNOWN_BAND} and (group.rows or not group.has_new_goal)
    return {} if has_none else filled


def by_separation(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for group in results.overview:
        for band, entries in bands_of(group).items():
            rates = [group.rate_among(entries, test) for test in (completed, rerouted)]
            rows.append([group.title, band, *rates, *Counts.of(entries).cells()])
    notes = [
        f"{CLUSTERED_NOTE} Where the objects are close, the hand may pass the new one by chance."
    ]
    columns = ["arm", "separation", "COMPLETED_B", "re-route", *COUNT_COLUMNS]
    title = "By the distance between the first object and the new one"
    return Table("by_separation", title, columns, rows, notes, keys=2, detail=True)


def matched_curves(comparisons: Sequence[Comparison]) -> Table:
    rows = [[each.title, *each.cells(completed), each.what_differs] for each in comparisons]
    columns = ["arms", *PAIRED_COLUMNS, "differ in"]
    title = "Matched pairs over all switch steps: reaching the goal"
    return Table("pairs_over_steps", title, columns, rows, [PAIRED_NOTE])


def matched_pairs(comparisons: Sequence[Comparison], *, detail: bool = False) -> list[Table]:
    columns = ["arms", *PAIRED_COLUMNS, "differ in"]
    completions, reroutes = [], []
    wholes: list[list[Cell]] = []
    for each in comparisons:
        differ = each.what_differs
        completions.append([each.title, *each.cells(completed), differ])
        if each.outcomes(rerouted):
            reroutes.append([each.title, *each.cells(rerouted), differ])
        first, second = each.first.rate(completed), each.second.rate(completed)
        if first.n and second.n:
            p = PValue(stats.fisher(first.k, first.n, second.k, second.n))
            both = Counts.of([*each.first.entries, *each.second.entries])
            wholes.append([each.title, first, second, p, *both.cells()])
    return [
        Table(
            "pairs",
            "Matched pairs: reaching the goal",
            columns,
            completions,
            [PAIRED_NOTE],
            1,
            detail,
        ),
        Table(
            "pairs_rerouted",
            "Matched pairs: turning to the new object",
            columns,
            reroutes,
            detail=True,
        ),
        Table(
            "unpaired",
            "Whole conditions, unpaired: reaching the goal",
            ["arms", "first", "second", "Fisher p", *COUNT_COLUMNS],
            wholes,
            ["Intervals are by scene. Fisher's p takes episodes as independent. Counts are sums."],
            detail=True,
        ),
    ]


def one_cell(results: GroupedResults, wanted: str | None) -> Table:
    """Every episode of one task and new goal: the one named as "TASK,GOAL", else the widest."""
    cells: dict[tuple[str, str], list[tuple[EpisodeGroup, Entry]]] = {}
    for group in results.groups:
        for entry in group.entries:
            if goal := entry.plan.new_goal:
                cells.setdefault((entry.plan.task, goal_words(goal)), []).append((group, entry))

    def widest(key: tuple[str, str]) -> float:
        return max((entry.row.separation or 0) if entry.row else 0 for _, entry in cells[key])

    if wanted is not None:
        task, goal_text = _find_cell(list(cells), wanted)
        rule = "Chosen with --case."
    else:
        task, goal_text = max(cells, key=widest, default=("", ""))
        rule = "Chosen for having its objects farthest apart; --case names another."
    rows: list[list[Cell]] = []
    shown = cells.get((task, goal_text), [])
    for group, entry in shown:
        plan, row = entry.plan, entry.row
        verdict = outcome_cell(entry)
        numbers = [row.separation, row.min_dB_post, row.lift_B] if row else [None] * 3
        rows.append([group.title, plan.trial, plan.seed, plan.repeat, verdict, *numbers])
    columns = ["arm", "trial", "seed", "repeat", "verdict", "separation", "min_dB_post", "lift_B"]
    if len({(group, entry.variant) for group, entry in shown}) > len({group for group, _ in shown}):
        columns.append("told")
        for cells_of_row, (_, entry) in zip(rows, shown, strict=True):
            later = (turn.instruction for turn in entry.plan.planned_turns)
            cells_of_row.append(" > ".join([entry.plan.instruction_A, *later]))
    notes = [f"Task: {task}. New goal: {goal_text}. Distances are metres. {rule}"]
    return Table(
        "one_cell", "Every episode of one task and new goal", columns, rows, notes, 2, detail=True
    )


def outcome_cell(entry: Entry) -> Worded:
    plan, row = entry.plan, entry.row
    stored = row.verdict if row and row.verdict else entry.status
    if reason := why_left_out(row):
        return Worded(stored, WORDS[reason])
    told = plan.sends == "new" and plan.probe != REWORDED
    return Worded(stored, outcome_words(stored, plan.new_goal, told=told))


def _find_cell(cells: list[tuple[str, str]], wanted: str) -> tuple[str, str]:
    task_part, _, goal_part = (part.strip().replace(" ", "_") for part in wanted.partition(","))
    found = [
        (t, goal) for t, goal in cells if task_part in t and goal_part in goal.replace(" ", "_")
    ]
    found = [cell for cell in found if cell[0] == task_part] or found
    if not found:
        raise unknown("task and goal", wanted, map(",".join, cells))
    if len(found) > 1:
        examples = listed([",".join(cell) for cell in found])
        raise InputError(f"--case {wanted} fits {len(found)} pairs of task and goal: {examples}.")
    return found[0]
