"""The steerability matrix as a picture: a row for each source task, a column for each target."""

import textwrap
from collections.abc import Hashable, Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from galahad.analysis.arms import completed, flagged
from galahad.analysis.steerability import TOO_HARD, Matrix, Pair
from galahad.analysis.table import left_out_text, one_line, printable
from galahad.records.schema import Episode
from galahad.tasks.goals import Goal

MAX_ANNOTATED = 16
"""With more rows or columns than this, the numbers no longer fit into the squares."""
MAX_LABEL = 48
FROM_START = "any, from the start (ceiling)"


def draw_heatmap(matrix: Matrix, width: float) -> tuple[Figure, str]:
    """The figure, `width` inches wide, and its caption."""
    pairs = sorted(matrix.pairs, key=lambda pair: pair.source)
    sources: dict[Hashable, str] = {_source(pair.plan): pair.source for pair in pairs}
    # In the rows' order, so that the pairs of a task with itself make a diagonal.
    order = list(dict.fromkeys(tuple(sorted(pair.plan.old_goal)) for pair in pairs))
    order += sorted({_target(pair.plan) for pair in pairs}.difference(order))
    words = {_target(pair.plan): pair.target for pair in pairs}
    targets = {goal: words[goal] for goal in order if goal in words}
    starts = [row for entry in matrix.start_entries if (row := entry.rated)]
    if starts:
        sources[FROM_START] = FROM_START
    row_of = {key: index for index, key in enumerate(sources)}
    column_of = {key: index for index, key in enumerate(targets)}
    squares = {
        (row_of[_source(pair.plan)], column_of[_target(pair.plan)]): (
            pair.rate.k,
            pair.rate.n,
            _marks(pair),
        )
        for pair in pairs
    }
    for goal, column in column_of.items():
        if outcomes := [completed(row) for row in starts if row.cell[-1] == goal]:
            squares[row_of[FROM_START], column] = sum(outcomes), len(outcomes), ""

    height = 2.4 + min(0.34 * len(sources), 7)
    figure = Figure(figsize=(width, height))
    axes = figure.subplots()
    _draw_squares(axes, squares, (len(sources), len(targets)))
    if starts:
        axes.axhline(len(sources) - 1.5, color="white", linewidth=5)
    size = 7 if len(sources) <= MAX_ANNOTATED else 4
    axes.set_yticks(range(len(sources)), _labels(list(sources.values())), fontsize=size)
    names = _labels(list(targets.values()))
    axes.set_xticks(
        range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor", fontsize=size
    )
    axes.set(xlabel="New instruction (target)", ylabel="First instruction (source)")
    curve, score = matrix.curve, matrix.curve.rate(completed, clustered=True)
    title = f"{flagged(curve.policy_label, curve.flags)}: {one_line(score)}"
    figure.suptitle(textwrap.fill(printable(title), 100), fontsize=9)
    return figure, _caption(matrix, left_out_text(score))


def _source(plan: Episode) -> Hashable:
    return plan.suite, plan.task


def _target(plan: Episode) -> Goal:
    return plan.cell[-1]


def _marks(pair: Pair) -> str:
    too_hard = [remark in TOO_HARD for remark in pair.remarks]
    return "†" * any(too_hard) + "*" * (not all(too_hard))


def _labels(sentences: Sequence[str]) -> list[str]:
    """A long sentence goes on a second line, since its end may be all that tells it apart."""
    return [textwrap.fill(printable(each), MAX_LABEL, max_lines=2) for each in sentences]


def _draw_squares(
    axes: Axes, squares: dict[tuple[int, int], tuple[int, int, str]], shape: tuple[int, int]
) -> None:
    """`squares` has k, n and the marks of each (row, column)."""
    shares = np.full(shape, np.nan)
    for (row, column), (k, n, marks) in squares.items():
        shares[row, column] = 100 * k / n if n else np.nan
        if max(shape) <= MAX_ANNOTATED:
            colour = "white" if shares[row, column] < 50 else "black"
            share = f"{_whole_percent(k, n)}{marks}" if n else marks
            axes.text(column, row - 0.12, share, ha="center", va="center", c=colour, size=7.5)
            axes.text(column, row + 0.27, f"of {n}", ha="center", va="center", c=colour, size=5)
    colours = mpl.colormaps["viridis"].with_extremes(bad="#eeeeee")
    image = axes.imshow(shares, colours, vmin=0, vmax=100, aspect="auto", interpolation="none")
    axes.figure.colorbar(image, ax=axes, label="Followed (%)", fraction=0.04, pad=0.02)
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _whole_percent(k: int, n: int) -> int:
    """Never 0 or 100 for a share that isn't."""
    return round(100 * k / n) if k in (0, n) else min(max(round(100 * k / n), 1), 99)


def _caption(matrix: Matrix, left_out: str) -> str:
    marks = "".join(map(_marks, matrix.pairs))
    parts = {
        "The share of episodes that reached the target's goal, over all steps and scenes, with "
        "the number of rated episodes below it. Grey squares have none.": True,
        "†: this policy never did it after a switch, so it may be impossible.": "†" in marks,
        "*: the goal was also reached without being asked for.": "*" in marks,
        f"Overall, {left_out}.": left_out,
    }
    return " ".join(text for text, applies in parts.items() if applies)
