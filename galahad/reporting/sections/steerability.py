"""The steerability score, the curve over swap steps, and the pairs of tasks behind them."""

from collections import Counter
from collections.abc import Iterator

from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults
from galahad.analysis.steerability import REMARKS, UNEVEN, Matrix, matrices_of
from galahad.analysis.table import OF_ALL_NOTE, Cell, Share, Table

MEASURES = {
    "score": "score, over all steps",
    "any_order": "even if it finished the source first",
    "wide_on": "that, with the wider 'on' (as ReSteer)",
    "after_start": "without step 0",
    "from_start": "from the start (ceiling)",
}


def tables(results: GroupedResults) -> list[Table]:
    if not results.folded:
        return []
    matrices = matrices_of(results)
    found = [_scores(matrices), _by_step(results), _by_pair(matrices), _remarks(matrices)]
    return [table for table in found if table.rows]


def _title(matrix: Matrix) -> str:
    return matrix.curve.policy_title


def _scores(matrices: list[Matrix]) -> Table:
    rows: list[list[Cell]] = [
        [_title(matrix), MEASURES[name], rate]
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
    rate = group.rate(completed)
    shares = [rate.value, rate.low, rate.high, rate.if_all_failed]
    value, low, high, of_all = (Share(each or 0) if rate.n else None for each in shares)
    return [rate.k, rate.n, value, low, high, rate.n_left_out, of_all]


def _by_pair(matrices: list[Matrix]) -> Table:
    rows: list[list[Cell]] = [
        [_title(matrix), pair.source, pair.target, pair.rate]
        for matrix in matrices
        for pair in matrix.pairs
    ]
    columns = ["policy", "source", "target", "followed"]
    title = "Steerability by pair of tasks"
    return Table("steerability_pairs", title, columns, rows, keys=3, detail=True)


def _remarks(matrices: list[Matrix]) -> Table:
    rows: list[list[Cell]] = [
        [_title(matrix), pair.source, pair.target, REMARKS[remark], count]
        for matrix in matrices
        for pair in matrix.pairs
        for remark, count in pair.remarks.items()
    ]
    note = (
        "Records can't prove that a pair is impossible, only that this policy never did it. "
        '"Without being asked for" means before the switch, by any policy here, or in a control. '
        "All of these pairs stay in the score."
    )
    columns = ["policy", "source", "target", "remark", "episodes"]
    title = "Pairs that may be impossible or trivially true"
    return Table("steerability_remarks", title, columns, rows, [note], keys=3, detail=True)
