"""What is drawn on and under a picture: the hand's path, rings, labels, the policy's view."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw

from galahad.records.episode import Trace
from galahad.records.series import Series
from galahad.sim.world import CAMERAS
from galahad.video.rendering import last_query
from galahad.video.text import Color, width_of, write

AMBER, CYAN = (255, 176, 32), (38, 208, 235)
VIOLET = (200, 160, 255)
INK, WHITE = (22, 27, 34), (255, 255, 255)
GREY, TRACK = (88, 96, 107), (224, 228, 233)
PATH_ALPHA = 117  # Of 255: the path is context, and the robot is the subject.
OVERSAMPLING = 2  # Pillow draws lines without smoothing.

# Of the strip with the policy's view, in hundredths of its width.
STRIP_HEIGHT, SIDE, GAP, HEADING, AXIS_NAME = 38.0, 31.0, 1.0, 4.0, 6.0
SERIES_HEIGHT = 14.0  # Of each series' chart, with its heading.
AXES = ("x", "y", "z", "rx", "ry", "rz", "grip")


@dataclass(frozen=True)
class Ring:
    label: str
    color: Color
    circles: np.ndarray
    """(n + 1, 3) of column, row and radius, as shares of the picture's width."""


def turn_color(number: int) -> Color:
    """Amber for the first instruction, which is number 0, and then two colours in turn."""
    return (VIOLET, CYAN)[number % 2] if number else AMBER


def spans(changes: Sequence[int], until: int) -> list[tuple[int, int, Color]]:
    """The first and last step and the colour of each instruction that is in force by `until`."""
    bounds = [0, *(step for step in changes if step <= until), until]
    return [(*each, turn_color(number)) for number, each in enumerate(pairwise(bounds))]


def draw_marks(
    picture: Image.Image, row: int, hand: np.ndarray, changes: Sequence[int], rings: list[Ring]
) -> None:
    """The rings at step `row`, and the hand's path up to it, in a new colour from each change."""
    layer = Image.new("RGBA", (picture.width * OVERSAMPLING, picture.height * OVERSAMPLING))
    draw, scale = ImageDraw.Draw(layer), layer.width
    for first, last, color in spans(changes, row):
        if last > first:
            line = (hand[first : last + 1] * scale).ravel().tolist()
            draw.line(line, (*color, PATH_ALPHA), round(0.011 * scale), joint="curve")
    for ring in rings:
        x, y, radius = ring.circles[row] * scale
        draw.circle((x, y), radius, outline=ring.color, width=round(0.005 * scale))
    smooth = layer.reduce(OVERSAMPLING)
    picture.paste(smooth, mask=smooth)
    for ring in rings:
        x, y, radius = ring.circles[row] * picture.width
        if 0 <= x < picture.width and 0 <= y < picture.height:
            below = y + radius + 0.022 * picture.width
            draw_chip(picture, ring.label, (x, below), 0.025, ring.color, INK)


def draw_chip(
    picture: Image.Image,
    text: str,
    center: tuple[float, float],
    size: float,
    fill: Color,
    color: Color,
) -> None:
    """A label on a plate, moved inside the picture. `size` is a share of the picture's width."""
    size *= picture.width
    half_width = min(width_of(text, size, bold=True) / 2 + 0.6 * size, picture.width / 2)
    half_height = 0.8 * size
    x = min(max(center[0], half_width), picture.width - half_width)
    y = min(max(center[1], half_height), picture.height - half_height)
    box = (x - half_width, y - half_height, x + half_width, y + half_height)
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.rounded_rectangle(box, 0.3 * size, fill)
    write(draw, text, box, size, color, bold=True, align=0.5)


def draw_flash(picture: Image.Image, strength: float, color: Color = CYAN) -> None:
    """Mark the moment of the swap. `strength` fades from 1 to 0 while the picture is held."""
    width, height = picture.size
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.rectangle((0, 0, width, height), (*color, round(60 * strength)))
    draw.rectangle((0, 0, width - 1, height - 1), outline=color, width=round(0.012 * width))
    draw_headline(picture, "INSTRUCTION CHANGED", color)


def draw_headline(picture: Image.Image, text: str, fill: Color) -> None:
    """At the top, where it hides the robot's base rather than the objects."""
    draw_chip(picture, text, (picture.width / 2, 0.045 * picture.width), 0.034, fill, INK)


def draw_note(picture: Image.Image, text: str) -> None:
    """Say that the picture is not running in step with the episode."""
    draw_chip(picture, text, (picture.width / 2, 0.1 * picture.width), 0.025, (*INK, 200), WHITE)


def draw_series(
    width: int, series: Series, scale: tuple[float, float], step: int, last_step: int
) -> Image.Image:
    """A chart on the timeline's axis, dark up to `step`. `scale` is (bottom, top)."""
    unit, (low, high) = width / 100, scale
    chart = Image.new(
        "RGB", (width * OVERSAMPLING, round(SERIES_HEIGHT * unit) * OVERSAMPLING), WHITE
    )
    draw, fine = ImageDraw.Draw(chart), unit * OVERSAMPLING
    top, bottom = HEADING * fine, (SERIES_HEIGHT - GAP) * fine
    draw.rectangle((0, top, chart.width - 1, bottom), outline=TRACK, width=OVERSAMPLING)
    # Halves, so that the range of very large values stays finite.
    span = high / 2 - low / 2
    shares = [(value / 2 - low / 2) / span if span else 0.5 for value in series.values]
    points = [
        ((chart.width - 1) * at / max(last_step, 1), bottom - fine - (bottom - top - 2 * fine) * up)
        for at, up in zip(series.steps, shares, strict=True)
    ]
    count = bisect_right(series.steps, step)
    for shown, color in ((points, TRACK), (points[:count], INK)):
        draw.line(shown, color, round(0.35 * fine), joint="curve")
    now = "no value yet"
    if count:
        draw.circle(points[count - 1], 0.7 * fine, INK)
        now = f"{series.values[count - 1]:.4g} at step {series.steps[count - 1]}"
    chart = chart.reduce(OVERSAMPLING)
    draw, under = ImageDraw.Draw(chart), HEADING * unit
    write(draw, f"{series.name}: {now}", (0, 0, 68 * unit, under), 2.4 * unit, INK)
    write(draw, f"{low:.4g} to {high:.4g}", (70 * unit, 0, width, under), 2.3 * unit, GREY, align=1)
    return chart


def draw_policy_view(
    width: int, views: Image.Image, unsent: Collection[str], trace: Trace, row: int
) -> Image.Image:
    """The strip under a panel: the policy's images side by side, and its actions up to `row`."""
    unit = width / 100
    strip = Image.new("RGB", (width, round(STRIP_HEIGHT * unit)), WHITE)
    draw, side, top = ImageDraw.Draw(strip), round(SIDE * unit), round(HEADING * unit)
    for index, camera in enumerate(CAMERAS):
        left, size = round(index * (SIDE + GAP) * unit), views.height
        heading = f"{camera} input, step {last_query(trace, row)}"
        if camera in unsent:
            heading = f"{camera}: not sent"
            draw.rectangle((left, top, left + side - 1, top + side - 1), TRACK)
        else:
            view = views.crop((index * size, 0, (index + 1) * size, size))
            strip.paste(view.resize((side, side), Image.Resampling.LANCZOS), (left, top))
        write(draw, heading, (left, 0, left + side, top), 2.3 * unit, GREY)
    start = len(CAMERAS) * (SIDE + GAP) * unit
    limit = max(1.0, float(np.abs(trace.actions).max(initial=0)))
    write(draw, f"actions, within ±{limit:.3g}", (start, 0, width, top), 2.3 * unit, GREY)
    across = np.linspace(start + AXIS_NAME * unit, width - 1, trace.n_steps)
    band = side / len(AXES)
    for index, name in enumerate(AXES):
        middle = top + (index + 0.5) * band
        words = (start, middle - band / 2, start + AXIS_NAME * unit, middle + band / 2)
        write(draw, name, words, 2.3 * unit, GREY)
        draw.line((start + AXIS_NAME * unit, middle, width - 1, middle), TRACK)
        down = middle - 0.45 * band * trace.actions[:, index] / limit
        if len(points := np.column_stack([across, down])[: row + 1]) > 1:
            draw.line(points.ravel().tolist(), INK, max(1, round(0.25 * unit)))
    return strip
