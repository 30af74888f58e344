"""How often a policy followed, by training step, perturbation, delay, switch step and so on."""

import io
import itertools
import math
import re
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import EngFormatter, MaxNLocator

from galahad.analysis.episodes import read_paths
from galahad.analysis.groups import Curve, EpisodeGroup, flags_of, shared_flags
from galahad.analysis.latency import REACTIONS, DelaySeries
from galahad.analysis.outcomes import BANDS, UNKNOWN_BAND, band_rates
from galahad.analysis.phrasing import capitalised, count_of
from galahad.analysis.reactions import reaction_of
from galahad.analysis.robustness import Robustness
from galahad.analysis.sentences import rate_words
from galahad.analysis.stats import Rate, count_reasons, in_words
from galahad.analysis.steerability import Matrix
from galahad.analysis.summary import Summary
from galahad.analysis.table import count_text, printable
from galahad.analysis.training import TrainingCurve, notes_on
from galahad.errors import InputError
from galahad.records.latency import STEP_MS
from galahad.records.words import DEEDS
from galahad.reporting.heatmap import MAX_ANNOTATED, Heatmap, draw_heatmap, draw_numbered, grid_of
from galahad.reporting.palette import (
    COLOUR_A,
    COLOUR_B,
    MARKERS,
    PlotStyle,
    colour_number,
    looks_of,
)

WIDTH = 6.5  # Inches: a line across the page.
COLUMN = 3.15  # Inches: within the column of any usual two-column paper.
PAGE = 5.5  # Inches: within the line of any usual paper.
MAX_PANELS = 12
MAX_PANELS_IN_A_COLUMN = 6
MAX_TRACES = 200
INK, RULE, PAPER = "#1c2024", "#e6e6e6", "#ffffff"
ON_DARK = {INK: "#e4e7eb", RULE: "#343b44", PAPER: "#15181c"}
"""The page's dark theme. Every other colour of a plot suits both."""
STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), PAPER),
    "font.size": 9,
    **dict.fromkeys(("axes.labelsize", "figure.labelsize"), 9),
    **dict.fromkeys(("axes.titlesize", "legend.fontsize", "legend.title_fontsize"), 8),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": RULE,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # The viewer's fonts then cover any script.
    "svg.hashsalt": "galahad",
    "text.parse_math": False,
    "text.usetex": False,
}
IN_A_COLUMN: dict[Any, Any] = {
    **dict.fromkeys(("font.size", "axes.labelsize", "figure.labelsize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "axes.titlesize"), 7),
    **dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), 7),
}
Series = dict[Curve, dict[float, Rate]]
"""Each curve's rates, by their place along the x axis."""
PlotStyles = Mapping[EpisodeGroup, PlotStyle]


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure
    grid: Heatmap | None = None
    """What a heatmap was drawn from, so that the page can make each square a link."""
    _rendered: dict[str, bytes] = field(default_factory=dict, init=False, repr=False, compare=False)

    def render(self, kind: str) -> bytes:
        """As "svg", "pdf" or "png"."""
        if kind not in self._rendered:
            undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
            file = io.BytesIO()
            with mpl.rc_context(STYLE), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                self.figure.savefig(file, format=kind, dpi=200, metadata=undated)
            self._rendered[kind] = file.getvalue()
        return self._rendered[kind]

    @property
    def undrawable(self) -> set[str]:
        """The characters that its font lacks, and that a PDF or a PNG shows as boxes."""
        font = get_font(findfont("DejaVu Sans"))
        used = {character for text in self.figure.findobj(Text) for character in text.get_text()}
        return {each for each in used if not each.isspace() and not font.get_char_index(ord(each))}

    def dark_svg(self) -> bytes:
        svg = self.render("svg")
        for (light, dark), part in itertools.product(ON_DARK.items(), ("fill", "stroke")):
            svg = svg.replace(f"{part}: {light}".encode(), f"{part}: {dark}".encode())
        return svg


def draw_plots(summary: Summary, width: float = WIDTH) -> list[Plot]:
    """Those that the results have something to show in, each `width` inches wide."""
    results = summary.results
    hidden = summary.shown_as_drops
    curves = [e for e in results.curves if e.has_new_goal and hidden.isdisjoint([e, *e.groups])]
    overview = [group for group in results.overview if group.has_new_goal and group not in hidden]
    overview.sort(key=lambda group: group.is_control)
    matrices, looks = summary.matrices, looks_of(results)
    with mpl.rc_context(STYLE | (IN_A_COLUMN if width <= COLUMN else {})):
        plots = [
            *(_heatmap(each, n, matrices, width) for n, each in enumerate(matrices, 1)),
            _against_level(summary.robustness, width),
            _against_delay(summary.delays, width),
            _against_training(summary.training_curves, width),
            _against_step(curves, matrices, looks, width),
            _against_separation(curves, looks, width),
            _distances([group for each in overview for group in _a_few_steps(each)], width),
        ]
        drawn = [plot for plot in plots if plot is not None]
        for axes in (axes for plot in drawn for axes in plot.figure.axes):
            axes.get_xticklabels(), axes.get_yticklabels()  # Made now, to get this style's size.
    return drawn


def _a_few_steps(group: EpisodeGroup) -> Sequence[EpisodeGroup]:
    if not isinstance(group, Curve):
        return [group]
    return list(
        dict.fromkeys([group.groups[0], group.groups[len(group.groups) // 2], group.groups[-1]])
    )


def _heatmap(matrix: Matrix, number: int, among: Sequence[Matrix], width: float) -> Plot:
    grid = grid_of(matrix)
    name = "steerability" if number == 1 else f"steerability_{number}"
    title = "From which task to which does it follow?"
    if len(among) > 1:
        curve = matrix.curve
        is_only = sum(each.curve.policy_name == curve.policy_name for each in among) == 1
        who = curve.policy_name if is_only else curve.plain_label
        title = f"{who}: from which task to which does it follow?"
    if width > COLUMN:
        return Plot(name, title, grid.caption, draw_heatmap(grid, width), grid)
    if max(len(grid.rows), len(grid.columns)) > MAX_ANNOTATED:  # No column has room for these.
        return Plot(name, title, grid.caption, draw_heatmap(grid, PAGE), grid)
    curve = matrix.curve
    who = _label(curve, "" if curve.naming.is_only_condition else curve.condition_name, ())
    overall = curve.success_rate
    followed = f" followed in {rate_words(overall)}" if overall.n else " has no scored episode"
    caption = f"{who}{followed}. {grid.caption}"
    return Plot(name, title, caption, draw_numbered(grid, width), grid)


def _against_level(found: Sequence[Robustness], width: float) -> Plot | None:
    """A panel for each unperturbed rate, with a line for each kind of perturbation."""
    if not any(drop.difference for each in found for drop in each.drops):
        return None
    shown = found[: MAX_PANELS if width > COLUMN else MAX_PANELS_IN_A_COLUMN]
    kinds = list(dict.fromkeys(kind for each in shown for kind in each.lines))
    levels = sorted({drop.level for each in shown for drop in each.drops})
    styles = _line_styles(len(kinds))
    columns, abreast = (min(len(shown), 2), 5) if width > COLUMN else (1, 3)
    lines = math.ceil(len(shown) / columns)
    legend_height = 0.2 * math.ceil(len(kinds) / abreast)
    figure = Figure(figsize=(width, 0.2 + (2.7 if width > COLUMN else 1.9) * lines + legend_height))
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for axes, each in zip(grid, shown, strict=False):
        axes.axhline(0, color=INK, linewidth=0.6)
        for kind, drops in each.lines.items():
            number = kinds.index(kind)
            places = np.array(list(drops)) + 0.5 * ((number + 0.5) / len(kinds) - 0.5)
            gaps = (drop.difference for drop in drops.values())
            points = [(gap.value, gap.low, gap.high) if gap else (None,) * 3 for gap in gaps]
            value, low, high = 100 * np.array(points, dtype=float).T
            sure = np.array([drop.is_established for drop in drops.values()])
            axes.vlines(places, low, high, color=styles[number]["color"], alpha=0.45, linewidth=0.9)
            axes.plot(places, value, linewidth=1.3, markerfacecolor=PAPER, **styles[number])
            axes.plot(places[sure], value[sure], linestyle="", **styles[number])
        rate = each.baseline.success_rate
        title = [each.title, f"unperturbed: {count_text(rate)}"]
        axes.set_title("\n".join(_wrapped(line, (width - 0.5) / columns) for line in title))
        axes.set(xlabel="Level", xticks=levels, xlim=(levels[0] - 0.5, levels[-1] + 0.5))
    for axes in grid[len(shown) :]:
        axes.remove()
    for axes in grid[::columns]:
        axes.set_ylabel("Drop (points)")
    labels = [_wrapped(kind, width / min(len(kinds), abreast) - 0.4) for kind in kinds]
    _add_legend(figure, [Line2D([], [], **style) for style in styles], labels, (), abreast)
    caption = (
        "The unperturbed rate less the perturbed one, on the same scenes. Bars are paired 95% "
        "intervals, clustered by scene. A filled marker is established, with Holm's correction "
        "within its panel."
    )
    if lost := sum(drop.left_out for each in shown for drop in each.drops):
        caption += f" In no scored pair: {count_of(lost, 'perturbed episode')}."
    if len(shown) < len(found):
        caption += f" The first {len(shown)} of {len(found)} conditions are shown."
    return Plot("drop_by_level", "How much does a perturbation cost?", caption, figure)


def _line_styles(count: int) -> list[dict[str, Any]]:
    return [
        {"color": colour_number(number), "marker": MARKERS[number % len(MARKERS)], "markersize": 4}
        for number in range(count)
    ]


def _against_delay(found: Sequence[DelaySeries], width: float) -> Plot | None:
    """A panel for each rate and one for each reaction, with a line for each mode."""
    if not any(drop.second.rows for each in found for drop in each.drops):
        return None
    every = [(each, name) for each in found for name in dict.fromkeys([None, each.measure])]
    panels = every[: MAX_PANELS if width > COLUMN else MAX_PANELS_IN_A_COLUMN]
    modes = list(dict.fromkeys(mode for each, _ in panels for mode in each.lines))
    styles = _line_styles(len(modes))
    columns = 1 if width <= COLUMN else 3 if len(panels) % 3 == 0 else min(len(panels), 2)
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(width, 0.5 + (2.2 if width > COLUMN else 1.3) * lines))
    grid = figure.subplots(lines, columns, squeeze=False).ravel()
    shared = shared_flags([each.baseline for each, _ in panels])
    for axes, (each, measure) in zip(grid, panels, strict=False):
        for mode, drops in each.lines.items():
            number = modes.index(mode)
            shift = 0.04 * each.levels[-1] * (number - (len(modes) - 1) / 2)
            groups = {0: each.baseline} | {s + shift: drop.second for s, drop in drops.items()}
            _draw_delays(axes, groups, measure, styles[number])
        name = _label(each.baseline, each.baseline.condition_name, shared)
        axes.set_title(_wrapped(name, width / columns - 0.4))
        axes.set(xticks=[0, *each.levels], ylim=(0, None) if measure else (-4, 104))
        axes.set_ylabel(REACTIONS[measure][0] if measure else "Reached the goal (%)")
    for axes in grid[len(panels) :]:
        axes.remove()
    for axes in grid[max(len(panels) - columns, 0) : len(panels)]:
        axes.set_xlabel(f"Delay (steps of {STEP_MS} ms)")
    _add_legend(figure, [Line2D([], [], **style) for style in styles], modes, shared, 4)
    caption = "All delays have the same scenes. A rate's bar is its 95% interval, by scene."
    if any(measure for _, measure in panels):
        caption += " The other panels have the median and the middle half."
    caption += " A point that leaves episodes out is hollow, and has its n beside it."
    if len(panels) < len(every):
        caption += f" The first {len(panels)} of {len(every)} panels are shown."
    return Plot("by_delay", "How much does a late reply cost?", caption, figure)


def _draw_delays(
    axes: Axes, groups: Mapping[float, EpisodeGroup], measure: str | None, style: dict[str, Any]
) -> None:
    """Of the rate, or else of `measure`. All modes begin at one point, which is drawn in ink."""
    line = []
    for place, group in groups.items():
        rate = group.success_rate
        if measure and (own := reaction_of(group)):
            point, n = np.array([own.median, own.low, own.high], dtype=float), own.n
        else:
            point, n = 100 * np.array([rate.value, rate.low, rate.high], dtype=float), rate.n
        look = style if place else style | {"color": INK, "marker": "o", "zorder": 3}
        is_partial = n < len(group.entries)
        axes.vlines(place, *point[1:], color=look["color"], alpha=0.45, linewidth=0.9)
        axes.plot(place, point[0], markerfacecolor=PAPER if is_partial else look["color"], **look)
        if is_partial and n:
            beside: dict[str, Any] = {"textcoords": "offset points", "color": look["color"]}
            axes.annotate(str(n), (place, point[0]), (3, -7), fontsize=6.5, **beside)
        line.append(point[0])
    axes.plot(list(groups), line, color=style["color"], linewidth=1.3, zorder=1.9)


def _against_training(curves: Sequence[TrainingCurve], width: float) -> Plot | None:
    """A panel for each condition, with a line for each method."""
    if not any(point.rates for curve in curves for point in curve.points):
        return None
    conditions = list(dict.fromkeys(curve.condition for curve in curves))
    methods = list(dict.fromkeys(curve.method for curve in curves))
    shown = conditions[: MAX_PANELS if width > COLUMN else MAX_PANELS_IN_A_COLUMN]
    shared = shared_flags([group for curve in curves for group in curve.groups])
    labels = []
    for method in methods:
        flags = flags_of(g for curve in curves if curve.method == method for g in curve.groups)
        own = ", ".join(flag for flag in flags if flag not in shared)
        labels.append(_wrapped(f"{method} ({own})" if own else method, width - 0.5))
    columns = min(len(shown), 2)
    lines = math.ceil(len(shown) / columns)
    height = (2.5 if width > COLUMN else 1.7) * (1 if lines == 1 else 0.8 * lines)
    legend_height = 0.18 * (sum(label.count("\n") + 1 for label in labels) + bool(shared))
    figure = Figure(figsize=(width, 0.3 + height + legend_height))
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    styles = _line_styles(len(methods))
    for axes, condition in zip(grid, shown, strict=False):
        for curve in (each for each in curves if each.condition == condition):
            _draw_training(axes, curve, styles[methods.index(curve.method)])
        heading = next(c.groups[0].condition_heading for c in curves if c.condition == condition)
        axes.set_title(_wrapped(heading, (width - 0.5) / columns))
        axes.set(ylim=(-4, 104), xlabel="Training step")
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    for axes in grid[len(shown) :]:
        axes.remove()
    for axes in grid[::columns]:
        axes.set_ylabel("Reached the goal (%)")
    _add_legend(figure, [Line2D([], [], **style) for style in styles], labels, shared)
    points = [point for curve in curves for point in curve.points]
    seeds = sorted({len(point.rates) for point in points} - {0, 1})
    over = " to ".join(map(str, dict.fromkeys(seeds[:1] + seeds[-1:])))
    remarks = {
        f"Lines and bands are the mean and standard deviation over {over} training seeds.": seeds,
        "A bar is the 95% interval of a lone training seed, clustered by scene.": any(
            len(point.rates) == 1 for point in points
        ),
        "A hollow marker is the mean if all that was left out had failed.": any(
            point.if_all_failed is not None for point in points
        ),
        f"The first {len(shown)} of {len(conditions)} conditions are shown.": shown != conditions,
    }
    caption = " ".join([*(text for text, applies in remarks.items() if applies), *notes_on(curves)])
    return Plot("completion_by_train_step", "Does it get better with training?", caption, figure)


def _draw_training(axes: Axes, curve: TrainingCurve, style: dict[str, Any]) -> None:
    """What a point lacks is NaN, which breaks the line or the band there."""
    steps = [point.train_step for point in curve.points]
    values = [(point.mean, point.sd, point.if_all_failed) for point in curve.points]
    mean, sd, if_all_failed = 100 * np.array(values, dtype=float).T
    low, high, colour = (mean - sd).clip(0), (mean + sd).clip(max=100), style["color"]
    axes.plot(steps, mean, linewidth=1.3, **style)
    axes.plot(steps, if_all_failed, linestyle="", fillstyle="none", **style)
    axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.vlines(steps, low, high, color=colour, alpha=0.2, linewidth=3)  # A band of one point.
    for point in (each for each in curve.points if len(each.rates) == 1):
        (rate,) = point.rates
        axes.vlines(point.train_step, 100 * rate.low, 100 * rate.high, color=colour, linewidth=0.9)


def _against_step(
    curves: Sequence[Curve], matrices: Sequence[Matrix], looks: PlotStyles, width: float
) -> Plot | None:
    series: Series = {
        curve: {group.step or 0: group.success_rate for group in curve.groups}
        for curve in curves
        if curve.step is not None
    }
    steps = sorted({step for rates in series.values() for step in rates})
    if len(steps) < 2 or not any(curve.rows for curve in series):
        return None
    span = steps[-1] - steps[0]
    room = 0.6 * span / (len(steps) - 1)
    figure = _rates_figure(series, looks, width, (0.018 * span, room), joined=True)
    figure.axes[-1].set_xlabel("Step at which the instruction changes")
    if len(steps) <= 3.1 * width:
        figure.axes[-1].set_xticks(steps)
    caption = _rates_caption(series)
    ceilings = [(each.curve, each.rates.get("from_start")) for each in matrices]
    if drawn := [(curve, rate.k / rate.n) for curve, rate in ceilings if rate and rate.n]:
        caption += " A dashed line is the rate when the new instruction comes first."
    for curve, share in drawn:
        figure.axes[0].axhline(100 * share, c=looks[curve].colour, ls="--", lw=0.8)
    return Plot("completion_by_step", "Does it matter when the switch comes?", caption, figure)


def _against_separation(curves: Sequence[Curve], looks: PlotStyles, width: float) -> Plot | None:
    if not any(row.separation is not None for curve in curves for row in curve.rows):
        return None
    names = [*BANDS, UNKNOWN_BAND]
    series: Series = {
        curve: {names.index(band): rate for band, rate in rates.items()}
        for curve in curves
        if (rates := band_rates(curve))
    }
    if not any(len(BANDS) in rates for rates in series.values()):
        names.remove(UNKNOWN_BAND)
    figure = _rates_figure(series, looks, width, (0.08, 0.7), joined=False)
    figure.axes[-1].set_xticks(range(len(names)), [name.replace(">=", "≥") for name in names])
    figure.axes[-1].set(
        xlabel="From the first object to the new one", xlim=(-0.5, len(names) - 0.5)
    )
    caption = _rates_caption(series)
    if any(len(curve.groups) > 1 for curve in series):
        caption += " The switch steps are pooled."
    title = "Does it matter how far apart the objects are?"
    return Plot("completion_by_separation", title, caption, figure)


def _rates_figure(
    series: Series, looks: PlotStyles, width: float, dodge: tuple[float, float], joined: bool
) -> Figure:
    """Controls get a panel of their own, since their 0 % is no failure.

    `dodge` is how far along x to move one curve aside from the next, and all of them at most.
    """
    told, controls = ([c for c in series if c.is_control == kind] for kind in (False, True))
    panels = [curves for curves in (told, controls) if curves]
    conditions = {c: _stepless(c) if joined else c.condition_name for c in told + controls}
    if len({conditions[curve] for curve in told}) == 1:
        conditions |= dict.fromkeys(told, "")
    shared = shared_flags(list(series)) if len(series) > 1 else []
    labels = [_label(curve, name, shared) for curve, name in conditions.items()]
    if left_out := _left_out(series):
        labels.append(f"If all that was left out had failed. Left out: {left_out}.")
    labels = [_wrapped(label, width - 0.5) for label in labels]
    usual, line = ((2.7, 1.3), 0.2) if width > COLUMN else ((1.9, 1.0), 0.15)
    heights = [inches + 0.5 * bool(left_out) for inches in usual[: len(panels)]]
    legend_height = line * (sum(label.count("\n") + 1 for label in labels) + bool(shared))
    figure = Figure(figsize=(width, sum(heights) + legend_height))
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
    handles: list[Any] = []
    for axes, curves in zip(grid.ravel(), panels, strict=True):
        gap = min(dodge[0], dodge[1] / len(curves))
        for index, curve in enumerate(curves):
            shift = gap * (index - (len(curves) - 1) / 2)
            handles.append(_draw_rates(axes, series[curve], shift, looks[curve], joined))
        axes.set_ylim(-4, 104)
        if curves is controls:
            axes.set_ylabel("Controls: reached\nit unasked (%)")
        else:
            kinds = {curve.kind for curve in curves}
            deed = DEEDS[kinds.pop() if len(kinds) == 1 else "switch"].words
            axes.set_ylabel(textwrap.fill(f"{capitalised(deed)} (%)", 40 if width > COLUMN else 20))
    if left_out:
        handles.append(Line2D([], [], color=INK, marker="o", fillstyle="none", linestyle=""))
    _add_legend(figure, handles, labels, shared)
    return figure


def _add_legend(
    figure: Figure, handles: list[Any], labels: list[str], shared: Sequence[str], columns: int = 1
) -> None:
    title = (
        _wrapped(f"Every condition: {', '.join(shared)}", figure.get_figwidth()) if shared else None
    )
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, title=title)


def _stepless(curve: Curve) -> str:
    """Its condition, less the steps that an axis shows. A label of the user's stays whole."""
    name = curve.condition_name
    if name in curve.naming.labels.values():
        return name
    return re.sub(r" at (step \d+|\d+ steps from \d+ to \d+)", "", name, count=1)


def _label(group: EpisodeGroup, condition: str, shared: Sequence[str]) -> str:
    """With its flags, but for the `shared` ones."""
    name = ", ".join(filter(None, [group.policy_name, condition]))
    name = f"Control: {name}" if group.is_control else name
    flags = [flag for flag in group.flags if flag not in shared]
    return f"{name} ({', '.join(flags)})" if flags else name


def _draw_rates(
    axes: Axes, rates: dict[float, Rate], shift: float, look: PlotStyle, joined: bool
) -> Any:
    """Returns its handle for the legend."""
    places = np.array(list(rates)) + shift
    style: dict[str, Any] = {"color": look.colour, "marker": look.marker, "markersize": 4.5}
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
        **style,
    )
    for place, rate in zip(places, rates.values(), strict=True):
        if rate.left_out:
            _mark_left_out(axes, place, rate, style)
    return handle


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


def _rates_caption(series: Series) -> str:
    caption = "Bars are 95% intervals, clustered by scene."
    if any(curve.is_control for curve in series):
        caption += " Controls, in grey, were never told the new instruction, so should be at 0."
    if _left_out(series):
        caption += " A point that leaves episodes out has its n above it."
    return caption


def _distances(groups: Sequence[EpisodeGroup], width: float) -> Plot | None:
    tracks = ((group, _tracks(group)) for group in groups)
    most = MAX_PANELS if width > COLUMN else MAX_PANELS_IN_A_COLUMN
    panels = list(itertools.islice(((group, each) for group, each in tracks if each), most))
    if not panels:
        return None
    columns = 3 if len(panels) in (3, 5, 6) or len(panels) > 8 else min(len(panels), 2)
    columns = min(columns, max(int(width / 1.5), 1))
    lines = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(width, 0.7 + (2.1 if width > COLUMN else 1.7) * lines))
    grid = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    shared = shared_flags([group for group, _ in panels]) if panels[1:] else []
    for axes, (group, each) in zip(grid, panels, strict=False):
        _distance_panel(axes, each)
        name = _label(group, "" if group.naming.is_only_condition else group.condition_name, shared)
        title = [name, f"n = {len(each)} of {group.counts.planned} planned"]
        axes.set_title("\n".join(_wrapped(line, (width - 0.5) / columns) for line in title))
    for axes in grid[len(panels) :]:
        axes.remove()
    grid[0].set_ylim(bottom=0)
    figure.supylabel("From the hand, seen from above (m)")
    handles, labels = grid[0].get_legend_handles_labels()
    _add_legend(figure, handles, labels, shared, 3 if width > 5 else 2)
    caption = (
        f"The median and the middle half of up to {MAX_TRACES} evenly spaced episodes of each "
        "condition. An episode that has ended keeps its last distance. The dashed line is the "
        "median switch step."
    )
    if len(groups) > most:
        caption += f" The first {most} of {len(groups)} conditions are shown."
    return Plot("distance_over_time", "Which object does the hand go to?", caption, figure)


Track = tuple[np.ndarray, np.ndarray, int]
"""Distance to A and to B at each row, and the swap step."""


def _tracks(group: EpisodeGroup) -> list[Track]:
    entries = [each for each in group.entries if each.rated and each.rated.min_dB_post is not None]
    tracks = []
    for entry in entries[:: math.ceil(len(entries) / MAX_TRACES) or 1]:
        try:
            paths = read_paths(entry)
        except InputError:  # The page's list of episodes names the damage.
            continue
        if paths and (row := entry.rated) and row.A in paths.bodies and row.B in paths.bodies:
            tracks.append((paths.distance_to(row.A), paths.distance_to(row.B), row.swap_step or 0))
    return tracks


def _distance_panel(axes: Axes, tracks: Sequence[Track]) -> None:
    to_a, to_b, swap_steps = zip(*tracks, strict=True)
    length = max(map(len, to_a))
    for name, colour, curves in (
        ("to the first object", COLOUR_A, to_a),
        ("to the new object", COLOUR_B, to_b),
    ):
        held = np.array([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves])
        low, middle, high = np.percentile(held, [25, 50, 75], axis=0)
        axes.fill_between(np.arange(length), low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(middle, color=colour, linewidth=1.4, label=name)
    axes.axvline(np.median(swap_steps), color=INK, linestyle="--", linewidth=0.8, label="switch")
    axes.set_xlabel("Step")


def _wrapped(text: str, inches: float) -> str:
    """For type of a legend's size."""
    letters = round(116 * inches / mpl.rcParams["legend.fontsize"])
    return textwrap.fill(printable(text), letters, break_on_hyphens=False)
