"""One colour and one marker for each policy under each condition, in every plot and on the page.

Switch steps share them, since a plot joins those in one line. Every control is grey.
"""

import colorsys
import itertools
from dataclasses import dataclass

from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults

COLOURS = ("#3478d8", "#db4f2e", "#1a9861", "#c552a8", "#8c8a12", "#a8704f", "#8478b8")
"""Each has a contrast of 3 or more on white and on the page's dark theme."""
MARKERS = "osD^v"
CONTROL_COLOUR = "#7d858f"
COLOUR_A, COLOUR_B = "#c97c00", "#009ab8"
"""The first object and the new one, which are amber and cyan in the clips and the player too."""
_GOLDEN_TURN = 0.381966
_LUMINANCES = (0.16, 0.27)


@dataclass(frozen=True)
class PlotStyle:
    colour: str
    marker: str


def looks_of(results: GroupedResults) -> dict[EpisodeGroup, PlotStyle]:
    """For every group and every curve."""
    looks: dict[EpisodeGroup, PlotStyle] = {}
    told, controls = itertools.count(), itertools.count()
    for curve in results.curves:
        number = next(controls if curve.is_control else told)
        colour = CONTROL_COLOUR if curve.is_control else colour_number(number)
        looks |= dict.fromkeys(
            [curve, *curve.groups], PlotStyle(colour, MARKERS[number % len(MARKERS)])
        )
    return looks


def colour_number(number: int) -> str:
    """Past `COLOURS`, hues go round the circle without ever meeting again."""
    if number < len(COLOURS):
        return COLOURS[number]
    hue, wanted = number * _GOLDEN_TURN % 1, _LUMINANCES[number % 2]
    shades = (colorsys.hls_to_rgb(hue, lightness / 100, 0.7) for lightness in range(100))
    codes = ("#" + bytes(round(255 * part) for part in shade).hex() for shade in shades)
    return min(codes, key=lambda code: abs(luminance(code) - wanted))


def luminance(colour: str) -> float:
    """Of "#rrggbb", from 0 to 1, as WCAG's contrast ratio takes it."""
    parts = [part / 255 for part in bytes.fromhex(colour[1:])]
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
