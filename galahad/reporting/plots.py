"""Completion against swap step and against separation, and distance to A and B over time."""

import io
import itertools
import math
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from galahad.analysis.arms import Arm, completed, flagged, flags_of, rate_of
from galahad.analysis.curves import Curve
from galahad.analysis.left_out import count_reasons, in_words
from galahad.analysis.outcomes import BANDS, UNKNOWN_BAND, bands_of
from galahad.analysis.paths import read_paths
from galahad.analysis.results import Results
from galahad.analysis.settings import labels_for
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import Matrix, matrices_of
from galahad.analysis.table import printable
from galahad.errors import InputError
from galahad.reporting.heatmap import draw_heatmap

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00", "#444444")
MARKERS = "osD^v"
COLOUR_A, COLOUR_B = "#d98200", "#008fb0"
WIDTH = 6.5  # Inches: a paper's line.
MAX_PANELS = 12
MAX_TRACES = 200
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # The viewer's fonts then cover any script.
    "svg.hashsalt": "galahad",
    "text.parse_math": False,
    "text.usetex": False,
}
Series = dict[str, dict[float, Rate]]


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure
    leads: bool = False
    """Whether the page shows it above the tables."""

    def render(self, kind: str) -> bytes:
        """As "svg", "pdf" or "png"."""
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        file = io.BytesIO()
        with mpl.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            self.figure.savefig(file, format=kind, dpi=200, metadata=undated)
        return file.getvalue()


def draw_plots(results: Results) -> list[Plot]:
    """Those that the results have something to show in."""
    arms = [arm for arm in results.arms if arm.has_new_goal]
    overview = [arm for arm in results.overview if arm.has_new_goal]
    matrices = matrices_of(results)
    with mpl.rc_context(STYLE):
        plots = [
            *(_heatmap(matrix, number) for number, matrix in enumerate(matrices, start=1)),
            _against_step(arms, matrices),
            _against_separation(overview),
            _distances([arm for each in overview for arm in _a_few_steps(each)]),
        ]
    return [plot for plot in plots if plot is not None]


def _a_few_steps(arm: Arm) -> Sequence[Arm]:
    if not isinstance(arm, Curve):
        return [arm]
    return list(dict.fromkeys([arm.arms[0], arm.arms[len(arm.arms) // 2], arm.arms[-1]]))


def _heatmap(matrix: Matrix, number: int) -> Plot:
    figure, caption = draw_heatmap(matrix, WIDTH)
    name = "steerability" if number == 1 else f"steerability_{number}"
    return Plot(name, "Steerability from each task to each other", caption, figure, leads=True)


def _against_step(arms: Sequence[Arm], matrices: Sequence[Matrix]) -> Plot | None:
    lines: dict[Any, dict[float, Arm]] = defaultdict(dict)
    for arm in arms:
        if (step := arm.step) is not None:
            rest = tuple(sorted(item for item in arm.settings.items() if item[0] != "swap.step"))
            # Arms that differ in name alone each get a line.
            key = next((rest, n) for n in itertools.count() if step not in lines.get((rest, n), ()))
            lines[key][step] = arm
    steps = sorted({step for line in lines.values() for step in line})
    if len(steps) < 2 or not any(arm.rows for arm in arms):
        return None
    names = [(_line_name(list(line.values())), dict(rest)) for (rest, _), line in lines.items()]
    series: Series = {}
    for label, line in zip(labels_for(names), lines.values(), strict=True):
        rates = {step: line[step].rate(completed, clustered=True) for step in sorted(line)}
        series[flagged(label, flags_of(line.values()))] = rates
    span = steps[-1] - steps[0]
    dodge = min(0.018 * span, 0.6 * span / (len(steps) - 1) / len(series))
    axes = _rates_figure(series, dodge, joined=True)
    axes.set_xlabel("Swap step")
    if len(steps) <= 20:
        axes.set_xticks(steps)
    plot = _rates_plot("completion_by_step", "Completion against swap step", axes, series)
    ceilings = {each.curve.arms[0]: each.rates.get("from_start") for each in matrices}
    drawn = [
        axes.axhline(100 * rate.k / rate.n, c=COLOURS[index % len(COLOURS)], ls="--", lw=0.8)
        for index, line in enumerate(lines.values())
        if (rate := ceilings.get(line[min(line)])) and rate.n
    ]
    more = " A dashed line is the ceiling: the rate when the new instruction comes first."
    return replace(plot, caption=plot.caption + more) if drawn else plot


def _line_name(arms: Sequence[Arm]) -> str:
    names = list(dict.fromkeys(arm.name for arm in arms))
    return names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}"


def _against_separation(arms: Sequence[Arm]) -> Plot | None:
    if not any(row.separation is not None for arm in arms for row in arm.rows):
        return None
    names = [*BANDS, UNKNOWN_BAND]
    series: Series = defaultdict(dict)
    for arm in arms:
        for band, entries in bands_of(arm).items():
            rows = [entry.row for entry in entries]
            series[arm.title][names.index(band)] = rate_of(rows, completed, clustered=True)
    if not any(len(BANDS) in rates for rates in series.values()):
        names.remove(UNKNOWN_BAND)
    axes = _rates_figure(series, dodge=min(0.08, 0.7 / len(series)), joined=False)
    axes.set_xticks(range(len(names)), names)
    axes.set(xlabel="Separation of A and B", xlim=(-0.5, len(names) - 0.5))
    return _rates_plot("completion_by_separation", "Completion against separation", axes, series)


def _rates_figure(series: Series, dodge: float, joined: bool) -> Axes:
    labels = [_wrapped(label, 100) for label in series]
    if left_out := _left_out(series):
        key = f"If all that was left out had failed. Left out: {left_out}."
        labels.append(_wrapped(key, 100))
    legend_height = 0.2 * sum(label.count("\n") + 1 for label in labels)
    axes = Figure(figsize=(WIDTH, 2.7 + legend_height)).subplots()
    handles: list[Any] = []
    for index, rates in enumerate(series.values()):
        places = np.array(list(rates)) + dodge * (index - (len(series) - 1) / 2)
        look: dict[str, Any] = {
            "color": COLOURS[index % len(COLOURS)],
            "marker": MARKERS[index % len(MARKERS)],
            "markersize": 4.5,
        }
        # With no rate the value is NaN, which breaks the line rather than bridging the gap.
        points = np.array([(r.value, r.low, r.high) for r in rates.values()], dtype=float)
        value, low, high = 100 * points.T
        handle = axes.errorbar(
            places,
            value,
            [value - low, high - value],
            linestyle="-" if joined else "",
            linewidth=1.3,
            elinewidth=0.9,
            capsize=2,
            **look,
        )
        handles.append(handle)
        for place, rate in zip(places, rates.values(), strict=True):
            if rate.left_out:
                _mark_left_out(axes, place, rate, look)
    if left_out:
        handles.append(Line2D([], [], color="#444", marker="o", fillstyle="none", linestyle=""))
    axes.set(ylabel="COMPLETED_B (%)", ylim=(-4, 104))
    axes.figure.legend(handles, labels, loc="outside lower center", fontsize=8)
    return axes


def _mark_left_out(axes: Axes, place: float, rate: Rate, look: dict[str, Any]) -> None:
    """A hollow marker at the rate if those had all failed, and above the plot how many count."""
    if rate.if_all_failed is not None:
        axes.plot(place, 100 * rate.if_all_failed, fillstyle="none", **look)
    axes.update_datalim([(place, 0)])
    axes.text(
        place,
        106,
        f"n = {rate.n} of {rate.n + rate.n_left_out}",
        color=look["color"],
        fontsize=6.5,
        rotation=90,
        ha="center",
        va="bottom",
    )


def _left_out(series: Series) -> str:
    rates = (rate for line in series.values() for rate in line.values())
    reasons = (reason for rate in rates for reason, count in rate.left_out for _ in range(count))
    return in_words(count_reasons(reasons))


def _rates_plot(name: str, title: str, axes: Axes, series: Series) -> Plot:
    assert isinstance(axes.figure, Figure)
    caption = "Bars are 95% intervals, clustered by scene."
    if _left_out(series):
        caption += " A point that leaves episodes out has its n above it."
    return Plot(name, title, caption, axes.figure)


def _distances(arms: Sequence[Arm]) -> Plot | None:
    tracks = ((arm, _tracks(arm)) for arm in arms)
    panels = list(itertools.islice(((arm, each) for arm, each in tracks if each), MAX_PANELS))
    if not panels:
        return None
    columns = 3 if len(panels) in (3, 5, 6) or len(panels) > 8 else min(len(panels), 2)
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(WIDTH, 0.7 + 2.1 * lines))
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for axes, (arm, each) in zip(grid, panels, strict=False):
        _distance_panel(axes, each)
        drawn = f"n = {len(each)} of {arm.counts.planned} planned"
        title = [arm.label, flagged(drawn, arm.flags)]
        axes.set_title("\n".join(_wrapped(line, 96 // columns) for line in title), fontsize=8)
    for axes in grid[len(panels) :]:
        axes.remove()
    grid[0].set_ylim(bottom=0)
    figure.supylabel("Lateral distance from the hand (m)", fontsize=9)
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    caption = (
        f"Median and middle half of up to {MAX_TRACES} evenly spaced episodes an arm. An episode "
        "that has ended keeps its last distance. The dashed line is the median swap step."
    )
    if len(arms) > MAX_PANELS:
        caption += f" The first {MAX_PANELS} arms are shown."
    return Plot("distance_over_time", "Distance to A and B over time", caption, figure)


Track = tuple[np.ndarray, np.ndarray, int]
"""Distance to A and to B at each row, and the swap step."""


def _tracks(arm: Arm) -> list[Track]:
    entries = [each for each in arm.entries if each.rated and each.rated.min_dB_post is not None]
    tracks = []
    for entry in entries[:: math.ceil(len(entries) / MAX_TRACES) or 1]:
        try:
            paths = read_paths(entry)
        except InputError:  # The page's list of episodes names the damage.
            continue
        if paths and (row := entry.rated) and row.A and row.B:
            tracks.append((paths.distance_to(row.A), paths.distance_to(row.B), row.swap_step or 0))
    return tracks


def _distance_panel(axes: Axes, tracks: Sequence[Track]) -> None:
    to_a, to_b, swap_steps = zip(*tracks, strict=True)
    length = max(map(len, to_a))
    for name, colour, curves in (("to A", COLOUR_A, to_a), ("to B", COLOUR_B, to_b)):
        held = np.array([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves])
        low, middle, high = np.percentile(held, [25, 50, 75], axis=0)
        axes.fill_between(np.arange(length), low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(middle, color=colour, linewidth=1.4, label=name)
    axes.axvline(np.median(swap_steps), color="#555", linestyle="--", linewidth=0.8, label="swap")
    axes.set_xlabel("Step")


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, break_on_hyphens=False)
