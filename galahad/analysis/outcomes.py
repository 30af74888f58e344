"""The main tables: by arm and swap step, by separation, matched pairs, and one cell."""

import math
from collections.abc import Sequence

from galahad.analysis import stats
from galahad.analysis.arms import (
    COUNT_COLUMNS,
    SWAP_VERDICTS,
    Arm,
    Counts,
    Entry,
    completed,
    has_verdict,
    rate_of,
    reached_old_goal,
    rerouted,
    why_left_out,
)
from galahad.analysis.caveats import listed
from galahad.analysis.left_out import WORDS
from galahad.analysis.pairing import PAIRED_COLUMNS, PAIRED_NOTE, Comparison
from galahad.analysis.results import Results
from galahad.analysis.table import Cell, PValue, Table, Worded
from galahad.errors import InputError, unknown
from galahad.records.schema import REWORDED
from galahad.records.words import outcome_words
from galahad.tasks.goals import goal_words

BANDS = {"< 0.25 m": 0.25, "0.25-0.32 m": 0.32, ">= 0.32 m": math.inf}
"""Each band of A-B separation, with the bound that it stays under."""
UNKNOWN_BAND = "unknown"
CLUSTERED_NOTE = "In brackets: the 95% interval, clustered by scene."


def by_arm(results: Results) -> list[Table]:
    swaps = [arm for arm in results.arms if arm.has_new_goal]
    rates, verdicts = [], []
    for arm in swaps:
        key = [arm.title, arm.step]
        tests = (completed, rerouted, reached_old_goal)
        rates.append([*key, *(arm.rate(t, clustered=True) for t in tests), *arm.counts.cells()])
        shares = [arm.rate(has_verdict(name)) for name in SWAP_VERDICTS]
        verdicts.append([*key, *shares, *arm.counts.cells()])
    plain: list[list[Cell]] = [
        [arm.title, arm.rate(completed, clustered=True), arm.rate(completed), *arm.counts.cells()]
        for arm in results.arms
        if not arm.has_new_goal
    ]
    return [
        Table(
            "by_arm",
            "By policy and condition",
            ["arm", "swap step", "COMPLETED_B", "re-route", "old goal", *COUNT_COLUMNS],
            rates,
            [f"{CLUSTERED_NOTE} Each planned episode is scored, an error, not run or no test."],
            keys=2,
            detail=all(arm not in results.overview for arm in swaps),
        ),
        Table(
            "verdicts",
            "What the policy did",
            ["arm", "swap step", *SWAP_VERDICTS, *COUNT_COLUMNS],
            verdicts,
            ["In brackets: Wilson's 95% interval, which takes episodes as independent."],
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


def bands_of(arm: Arm) -> dict[str, list[Entry]]:
    """The bands that the arm has episodes in; none if its goals have no separation.

    An arm with no rated episode keeps its unknown band, so that it doesn't vanish from a table.
    """
    bands: dict[str, list[Entry]] = {band: [] for band in (*BANDS, UNKNOWN_BAND)}
    for entry in arm.entries:
        bands[band_of(entry)].append(entry)
    filled = {band: entries for band, entries in bands.items() if entries}
    has_none = filled.keys() == {UNKNOWN_BAND} and (arm.rows or not arm.has_new_goal)
    return {} if has_none else filled


def by_separation(results: Results) -> Table:
    rows: list[list[Cell]] = []
    for arm in results.overview:
        for band, entries in bands_of(arm).items():
            planned = [entry.row for entry in entries]
            rates = [rate_of(planned, test, clustered=True) for test in (completed, rerouted)]
            rows.append([arm.title, band, *rates, *Counts.of(entries).cells()])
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
            ["Fisher's p and Wilson's intervals take episodes as independent. Counts are sums."],
            detail=True,
        ),
    ]


def one_cell(results: Results, wanted: str | None) -> Table:
    """Every episode of one task and new goal: the one named as "TASK,GOAL", else the widest."""
    cells: dict[tuple[str, str], list[tuple[Arm, Entry]]] = {}
    for arm in results.arms:
        for entry in arm.entries:
            if goal := entry.plan.new_goal:
                cells.setdefault((entry.plan.task, goal_words(goal)), []).append((arm, entry))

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
    for arm, entry in shown:
        plan, row = entry.plan, entry.row
        verdict = outcome_cell(entry)
        numbers = [row.separation, row.min_dB_post, row.lift_B] if row else [None] * 3
        rows.append([arm.title, plan.trial, plan.seed, plan.repeat, verdict, *numbers])
    columns = ["arm", "trial", "seed", "repeat", "verdict", "separation", "min_dB_post", "lift_B"]
    if len({(arm, entry.variant) for arm, entry in shown}) > len({arm for arm, _ in shown}):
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
