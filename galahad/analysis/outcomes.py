"""The tables that every experiment has: rates, outcomes, matched pairs and their spread."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean, pstdev, stdev

from galahad.analysis import stats
from galahad.analysis.comparisons import PAIRED_COLUMNS, PAIRED_NOTE, GroupComparison
from galahad.analysis.episodes import (
    COUNT_COLUMNS,
    SWAP_VERDICTS,
    Counts,
    Entry,
    completed,
    has_verdict,
    reached_old_goal,
    rerouted,
)
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import count_of, listed
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import WORDS
from galahad.analysis.table import (
    OF_ALL_NOTE,
    Cell,
    PValue,
    Share,
    Table,
    Worded,
    interval_text,
    left_out_of_row,
)
from galahad.errors import InputError, unknown
from galahad.records.schema import REWORDED
from galahad.records.words import HEADINGS, VERDICTS, outcome_words
from galahad.tasks.goals import goal_words

BANDS = {"< 0.25 m": 0.25, "0.25-0.32 m": 0.32, ">= 0.32 m": math.inf}
"""Each band of A-B separation, with the bound that it stays under."""
UNKNOWN_BAND = "unknown"
CLUSTERED_NOTE = "In brackets: the 95% interval, clustered by scene."
Replicates = dict[Hashable, dict[Hashable, list[bool]]]
"""Completions by replicate, then by scene."""


def outcome_table(group: EpisodeGroup) -> Table:
    """How often the group had each outcome, as tally.txt and a bundle's README show it."""
    rates = {name: group.rate(test) for name, test in group.outcomes().items()}
    columns = ["outcome", "count", "n", "rate", "by scene 95%"]
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        figures = rate.k, rate.n, _share(rate.value), interval_text(rate) if rate.n else None
        rows.append([Worded(name, _outcome_name(name, group)), *figures])
    counts = group.counts
    late = f" + {counts.late} after the last whole round" if counts.late else ""
    notes = [
        f"{counts.planned} planned = {counts.n} scored + {count_of(counts.error, 'error')} + "
        f"{counts.missing} not run + {counts.not_swapped} no test{late}; "
        f"{count_of(counts.scenes, 'scene')}."
    ]
    if any(rate.left_out for rate in rates.values()):
        columns += ["left out", "of all"]
        for row, rate in zip(rows, rates.values(), strict=True):
            row += [rate.n_left_out, _share(rate.if_all_failed)]
        why = left_out_of_row((_outcome_name(name, group), rate) for name, rate in rates.items())
        notes += [f"Left out: {why}.", OF_ALL_NOTE]
    if audits := [each.audit for each in group.entries if each.audit and each.audit.replayed]:
        drift = max(audit.drift or 0 for audit in audits)
        agreeing = sum(audit.agrees is True for audit in audits)
        rest = f" {counts.ok - len(audits)} more were not replayed." * (counts.ok > len(audits))
        notes.append(
            f"Audit: {agreeing} of {len(audits)} agree; largest drift {drift:.3g} m.{rest}"
        )
    return Table("tally", group.title.words, columns, rows, notes)


def _outcome_name(name: str, group: EpisodeGroup) -> str:
    if name not in VERDICTS:
        return HEADINGS[name]
    return outcome_words(name, group.plan.new_goal, told=not group.is_control)


def _share(value: float | None) -> Share | None:
    return None if value is None else Share(value)


def rate_tables(results: GroupedResults) -> list[Table]:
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
            group.success_rate,
            group.success_rate.unclustered,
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


def pairs_table(
    name: str, title: str, comparisons: Sequence[GroupComparison], detail: bool = False
) -> Table:
    """On reaching the goal, with the same test as the answer's sentences."""
    rows: list[list[Cell]] = [
        [
            *(each.title, *each.cells(completed), each.what_differs),
            *(None if each.corrected_p is None else PValue(each.corrected_p), each.is_established),
            each.is_established_by_task,
        ]
        for each in comparisons
    ]
    columns = ["arms", *PAIRED_COLUMNS, "differ in", "corrected p", "established"]
    columns.append("established by task")
    note = "The corrected p is by Holm's method, among the policies of one condition."
    return Table(name, title, columns, rows, [f"{PAIRED_NOTE} {note}"], detail=detail)


def rerouted_pairs(comparisons: Sequence[GroupComparison]) -> Table:
    rows = [
        [e.title, *e.cells(rerouted), e.what_differs] for e in comparisons if e.outcomes(rerouted)
    ]
    title = "Matched pairs: turning to the new object"
    return Table("pairs_rerouted", title, ["arms", *PAIRED_COLUMNS, "differ in"], rows, detail=True)


def unpaired(comparisons: Sequence[GroupComparison]) -> Table:
    rows: list[list[Cell]] = []
    for each in comparisons:
        first, second = each.first.success_rate, each.second.success_rate
        if first.n and second.n and not each.is_sequential:
            p = PValue(stats.fisher(first.k, first.n, second.k, second.n))
            both = Counts.of([*each.first.entries, *each.second.entries])
            rows.append([each.title, first, second, p, *both.cells()])
    columns = ["arms", "first", "second", "Fisher p", *COUNT_COLUMNS]
    note = "Intervals are by scene. Fisher's p takes episodes as independent. Counts are sums."
    title = "Whole conditions, unpaired: reaching the goal"
    return Table("unpaired", title, columns, rows, [note], detail=True)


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


def band_rates(group: EpisodeGroup) -> dict[str, stats.Rate]:
    return {band: group.rate_among(each, completed) for band, each in bands_of(group).items()}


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
    if reason := entry.left_out:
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


def _replicates(group: EpisodeGroup) -> Replicates:
    """A replicate is one pass over the scenes: a seed and a repeat, or a rerun of those.

    It has a scene only if it rated all of the scene's cells. Otherwise an error on one decoy
    would move the scene's rate, and a policy that never varies would seem to.
    """
    cells = {(each.plan.seed, each.plan.scene, each.design) for each in group.entries}
    planned = Counter((seed, scene) for seed, scene, _ in cells)
    passes: dict[tuple[int, int, int, tuple[str, str, int]], list[bool]] = defaultdict(list)
    reruns: Counter[Hashable] = Counter()
    for entry in group.entries:
        if row := entry.rated:
            reruns[entry.design, row.repeat] += 1
            rerun = reruns[entry.design, row.repeat]
            passes[row.seed, row.repeat, rerun, row.scene].append(completed(row))
    replicates: Replicates = defaultdict(dict)
    for (seed, repeat, rerun, scene), outcomes in passes.items():
        if len(outcomes) == planned[seed, scene]:
            replicates[seed, repeat, rerun][scene] = outcomes
    return replicates


def _spread_cells(replicates: Replicates) -> list[Cell] | None:
    by_scene: dict[Hashable, list[float]] = defaultdict(list)
    for scenes in replicates.values():
        for scene, outcomes in scenes.items():
            by_scene[scene].append(fmean(outcomes))
    repeated = [rates for rates in by_scene.values() if len(rates) > 1]
    if not repeated:
        return None
    # Replicates that cover different scenes would differ for that reason alone.
    common = [scene for scene, rates in by_scene.items() if len(rates) == len(replicates)]
    corpus: list[Cell] = [None] * 3
    if common:
        rates = [
            fmean(outcome for scene in common for outcome in scenes[scene])
            for scenes in replicates.values()
        ]
        corpus = [Share(min(rates)), Share(max(rates)), Share(stdev(rates))]
    varying = stats.rate(sum(pstdev(rates) > 0 for rates in repeated), len(repeated))
    return [len(replicates), varying, Share(fmean(map(stdev, repeated))), len(common), *corpus]


def spread(results: GroupedResults) -> Table:
    rows = [
        [group.title, *cells, group.success_rate]
        for group in results.overview
        if (cells := _spread_cells(_replicates(group)))
    ]
    columns = [
        *("arm", "repeats", "scenes that vary", "scene SD"),
        *("corpus scenes", "corpus lowest", "corpus highest", "corpus SD", "completion"),
    ]
    note = (
        "Completion over repeats and seeds. Scene SD is the mean, over scenes, of one scene's "
        "standard deviation. A scene counts in a repeat only if all its episodes there were "
        "scored. The corpus is the scenes that count in every repeat."
    )
    return Table("spread", "Spread between repeats", columns, rows, [note], detail=True)


def resolution(results: GroupedResults) -> Table:
    rows: list[list[Cell]] = []
    for group in results.overview:
        rate = group.success_rate
        if (base := rate.value) is None or group.is_sequential:
            continue
        size = stats.effective_size(row.scene for row in group.rows)
        gaps = [stats.detectable_difference(base, n) for n in (size, group.counts.n)]
        shares = [None if gap is None else Share(gap) for gap in gaps]
        rows.append([group.title, group.counts.n, group.counts.scenes, rate, *shares])
    columns = ["arm", "n", "scenes", "completion", "by scene", "by episode"]
    note = (
        "The least rise in completion, in points (from above 50%, the least fall), that an "
        "unpaired test against a second policy tested as often would find, with 80% power at "
        "the 5% level. By episode takes episodes as independent. A dash: no difference is large "
        "enough."
    )
    return Table("detectable", "Smallest detectable difference", columns, rows, [note], detail=True)
