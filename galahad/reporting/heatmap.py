"""The steerability matrix as a grid: a row for each first task, a column for each new one."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.sentences import group_sentence
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import TOO_HARD, Matrix, TaskPair
from galahad.analysis.table import left_out_text, printable
from galahad.records.schema import Episode
from galahad.tasks.goals import Goal

MAX_ANNOTATED = 16
"""With more rows or columns than this, the numbers no longer fit into the squares."""
MAX_LABEL = 48
FROM_START = "no switch: told it from the start"
SCALE = "Followed (%)"
SHADES = mpl.colormaps["viridis"].with_extremes(bad="#eeeeee")


@dataclass(frozen=True)
class HeatmapCell:
    """One square. `marks` are the signs for a pair that may be impossible or trivial."""

    rate: Rate
    marks: str
    group: EpisodeGroup
    goal: Goal
    task: str | None
    """Its episodes are the group's with that new goal and this first task, or with any."""

    def text(self, unit: str = "") -> str:
        """The whole percentage, which is never 0 or 100 for a share that isn't, and the marks."""
        k, n = self.rate.k, self.rate.n
        if not n:
            return self.marks
        share = round(100 * k / n) if k in (0, n) else min(max(round(100 * k / n), 1), 99)
        return f"{share}{unit}{self.marks}"

    @property
    def colours(self) -> tuple[str, str]:
        """Of the square, and of the text on it."""
        share = self.rate.value if self.rate.n else np.nan
        assert share is not None
        return mpl.colors.to_hex(SHADES(share)), "white" if share < 0.5 else "black"


@dataclass(frozen=True)
class Heatmap:
    rows: Sequence[str]
    columns: Sequence[str]
    squares: Mapping[tuple[int, int], HeatmapCell]
    """By row and column."""
    has_ceiling: bool
    """Whether the last row is of episodes with no switch."""
    title: str
    caption: str


def grid_of(matrix: Matrix) -> Heatmap:
    curve = matrix.curve
    pairs = sorted(matrix.pairs, key=lambda pair: pair.source)
    sources: dict[Hashable, str] = {_source(pair.plan): pair.source for pair in pairs}
    # In the rows' order, so that the pairs of a task with itself make a diagonal.
    order = list(dict.fromkeys(tuple(sorted(pair.plan.old_goal)) for pair in pairs))
    order += sorted({_target(pair.plan) for pair in pairs}.difference(order))
    words = {_target(pair.plan): pair.target for pair in pairs}
    column_of = {goal: index for index, goal in enumerate(g for g in order if g in words)}
    row_of = {key: index for index, key in enumerate(sources)}
    squares = {
        (row_of[_source(pair.plan)], column_of[_target(pair.plan)]): HeatmapCell(
            pair.rate, _marks(pair), curve, _target(pair.plan), pair.plan.task
        )
        for pair in pairs
    }
    starts = matrix.start_rates
    for goal, rate in starts.items():
        assert matrix.start is not None
        squares[len(sources), column_of[goal]] = HeatmapCell(rate, "", matrix.start, goal, None)
    rows = [*sources.values(), *[FROM_START] * bool(starts)]
    columns = [words[goal] for goal in column_of]
    return Heatmap(rows, columns, squares, bool(starts), group_sentence(curve), _caption(matrix))


def draw_heatmap(grid: Heatmap, width: float) -> Figure:
    """`width` is in inches."""
    figure = Figure(figsize=(width, 2.4 + min(0.34 * len(grid.rows), 7)))
    axes = figure.subplots()
    image = _draw_squares(axes, grid, (7.5, 5))
    figure.colorbar(image, ax=axes, label=SCALE, fraction=0.04, pad=0.02)
    size = 7 if len(grid.rows) <= MAX_ANNOTATED else 4
    axes.set_yticks(range(len(grid.rows)), _labels(grid.rows), fontsize=size)
    names = _labels(grid.columns)
    axes.set_xticks(
        range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor", fontsize=size
    )
    figure.suptitle(textwrap.fill(printable(grid.title), round(14 * width)), fontsize=9)
    return figure


def draw_numbered(grid: Heatmap, width: float) -> Figure:
    """For a column, which has no room for sentences on the axes: they are in a key below."""
    sources = grid.rows[: len(grid.rows) - grid.has_ceiling]
    number = {each: str(n) for n, each in enumerate(dict.fromkeys([*sources, *grid.columns]), 1)}
    key = [
        line
        for sentence, n in number.items()
        for line in textwrap.wrap(
            f"{n}: {printable(sentence)}", round(17 * width), subsequent_indent="    "
        )
    ]
    figure = Figure(figsize=(width, 0.95 + 0.26 * len(grid.rows) + 0.12 * len(key)))
    axes = figure.subplots()
    image = _draw_squares(axes, grid, (7, 5.5) if len(grid.columns) <= 10 else (5, 4))
    figure.colorbar(image, ax=axes, label=SCALE, location="top", aspect=40, pad=0.02)
    axes.set_yticks(range(len(grid.rows)), [number.get(each, "none") for each in grid.rows])
    axes.set_xticks(range(len(grid.columns)), [number[each] for each in grid.columns])
    key += ["none: told the new instruction from the start"] * grid.has_ceiling
    figure.supxlabel("\n".join(key), x=0.01, ha="left", multialignment="left", fontsize=7)
    return figure


def _source(plan: Episode) -> Hashable:
    return plan.suite, plan.task


def _target(plan: Episode) -> Goal:
    return plan.cell[-1]


def _marks(pair: TaskPair) -> str:
    too_hard = [remark in TOO_HARD for remark in pair.remarks]
    return "†" * any(too_hard) + "*" * (not all(too_hard))


def _labels(sentences: Sequence[str]) -> list[str]:
    """A long sentence goes on a second line, since its end may be all that tells it apart."""
    return [textwrap.fill(printable(each), MAX_LABEL, max_lines=2) for each in sentences]


def _draw_squares(axes: Axes, grid: Heatmap, sizes: tuple[float, float]) -> AxesImage:
    """`sizes` are of the type, in points: a square's rate, and its count."""
    shares = np.full((len(grid.rows), len(grid.columns)), np.nan)
    for (row, column), square in grid.squares.items():
        k, n = square.rate.k, square.rate.n
        shares[row, column] = 100 * k / n if n else np.nan
        if max(shares.shape) <= MAX_ANNOTATED:
            colour = square.colours[1]
            lines = zip((-0.12, 0.27), (square.text(), f"n={n}"), sizes, strict=True)
            for down, text, size in lines:
                axes.text(column, row + down, text, ha="center", va="center", c=colour, size=size)
    image = axes.imshow(shares, SHADES, vmin=0, vmax=100, aspect="auto", interpolation="none")
    if grid.has_ceiling:
        axes.axhline(len(grid.rows) - 1.5, color="white", linewidth=3)
    axes.set(xlabel="New instruction", ylabel="First instruction")
    axes.grid(False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return image


def _caption(matrix: Matrix) -> str:
    marks = "".join(map(_marks, matrix.pairs))
    left_out = left_out_text(matrix.curve.success_rate)
    parts = {
        "The percentage of episodes that followed the new instruction, over all switch steps and "
        "scenes, with its count of scored episodes below it. Grey squares have none.": True,
        "†: this policy never did it after a switch, so it may be impossible.": "†" in marks,
        "*: the goal was also reached without being asked for.": "*" in marks,
        f"Overall, {left_out}.": left_out,
    }
    return " ".join(text for text, applies in parts.items() if applies)
