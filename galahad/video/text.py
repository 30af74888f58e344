"""Draw a user's text as it is, in whatever script the installed fonts cover."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import matplotlib
from matplotlib import font_manager, ft2font
from PIL import ImageDraw, ImageFont, features

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""
Color = tuple[int, ...]

LINE_HEIGHT = 1.25
SMALLEST_SHARE = 0.5
"""Text shrinks to this share of its size before it is cut short."""
_OWN_FONTS = Path(matplotlib.get_data_path(), "fonts", "ttf")


def write(
    draw: ImageDraw.ImageDraw,
    text: str,
    box: Box,
    size: float,
    color: Color,
    bold: bool = False,
    align: float = 0,
) -> None:
    """Wrap and shrink `text` into `box`. `align` runs from 0 (left) to 1 (right)."""
    left, top, right, bottom = box
    lines, size = _fit(_drawable(text), right - left, bottom - top, round(size), bold)
    middle = (top + bottom - (len(lines) - 1) * size * LINE_HEIGHT) / 2
    for number, line in enumerate(lines):
        x = left + align * (right - left - _length(line, size, bold))
        baseline = middle + (number * LINE_HEIGHT + 0.36) * size
        for piece, path in _runs(line, bold):
            font = _font(path, size)
            draw.text((round(x), round(baseline)), piece, color, font, anchor="ls")
            x += font.getlength(piece)


def width_of(text: str, size: float, bold: bool = False) -> float:
    return _length(_drawable(text), round(size), bold)


def font_warnings(texts: Iterable[str]) -> list[str]:
    """What a user should know about how these texts will be drawn."""
    characters = dict.fromkeys(_printable(" ".join(texts)))
    warnings = []
    if lacking := [each for each in characters if _font_for(each, False) is None]:
        warnings.append(
            f"No installed font has {' '.join(lacking)}, so the clip shows their code points. "
            "Install one that does, such as Debian's fonts-noto-core or fonts-noto-cjk."
        )
    shaped = (unicodedata.bidirectional(each) in ("R", "AL", "NSM") for each in characters)
    if any(shaped) and not features.check("raqm"):
        warnings.append(
            "Pillow can't join or reorder letters here, so some text will be drawn wrongly. "
            "Install FriBiDi (Debian's libfribidi0)."
        )
    return warnings


def _printable(text: str) -> str:
    """One line, without the invisible characters that only choose a glyph's variant."""
    return " ".join(re.sub("[\ufe00-\ufe0f]", "", unicodedata.normalize("NFC", text)).split())


def _drawable(text: str) -> str:
    """A code point can be looked up, which the empty box of a missing glyph can't."""
    return "".join(
        each if _font_for(each, False) else f"[U+{ord(each):04X}]" for each in _printable(text)
    )


@functools.lru_cache(maxsize=256)
def _fit(text: str, width: float, height: float, size: int, bold: bool) -> tuple[list[str], int]:
    for smaller in range(size, int(size * SMALLEST_SHARE), -1):
        room = max(1, int(height / (smaller * LINE_HEIGHT)))
        lines = list(itertools.islice(_wrap(text, width, smaller, bold), room + 1))
        if len(lines) <= room:
            return lines, smaller
    return [*lines[: room - 1], lines[room - 1][:-2] + "…"], smaller


def _wrap(text: str, width: float, size: int, bold: bool) -> Iterable[str]:
    """Break at spaces, or anywhere in a word that is too long, as a Chinese sentence is."""
    line = ""
    for word in re.findall(r" ?\S+", text):
        for piece in [word] if _length(word, size, bold) <= width else word:
            if line and _length(line + piece, size, bold) > width:
                yield line
                line = ""
            line = (line + piece).lstrip()
    yield line


def _length(line: str, size: int, bold: bool) -> float:
    return sum(_font(path, size).getlength(piece) for piece, path in _runs(line, bold))


def _runs(line: str, bold: bool) -> list[tuple[str, str]]:
    """The line in pieces, each with its font. It stays whole if it can, for the sake of shaping."""
    if path := _font_for(line, bold):
        return [(line, path)]
    pieces = itertools.groupby(line, key=lambda character: str(_font_for(character, bold)))
    return [("".join(characters), path) for path, characters in pieces]


@functools.lru_cache(maxsize=4096)
def _font_for(text: str, bold: bool) -> str | None:
    """The first font with every character of `text`: DejaVu Sans, then the installed ones."""
    wanted = set(map(ord, text))
    for name in ["DejaVuSans-Bold.ttf"] * bold + ["DejaVuSans.ttf"]:
        if wanted <= _coverage(str(_OWN_FONTS / name)):
            return str(_OWN_FONTS / name)
    return next((path for path in _installed_fonts() if wanted <= _coverage(path)), None)


@functools.cache
def _installed_fonts() -> list[str]:
    """Plain sans-serif faces first. A last-resort font only claims to have every glyph."""
    paths = [path for path in font_manager.findSystemFonts() if "LastResort" not in path]
    return sorted(paths, key=lambda path: ("Sans" not in path, "Regular" not in path, path))


@functools.cache
def _coverage(path: str) -> frozenset[int]:
    try:
        font = ft2font.FT2Font(path)
    except (OSError, RuntimeError):  # FreeType can't scale it, as with bitmap emoji.
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@functools.cache
def _font(path: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, size)
