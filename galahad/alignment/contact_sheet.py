"""One picture of many tasks' scenes, each above its sentence and its name."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from galahad.alignment.task_checks import PICTURE_SIZE, TaskCheck
from galahad.records.files import write_atomically

MAX_PICTURES = 400
GAP, LINE, LETTERS = 8, 16, 40
"""Pixels between tiles and between lines, and the letters of a line."""


def write_sheet(checks: Sequence[TaskCheck], path: Path) -> None:
    """A PNG. A task that can't be built keeps its tile, so that none goes unseen."""
    columns = math.ceil(math.sqrt(len(checks) * 1.5))
    columns = math.ceil(len(checks) / math.ceil(len(checks) / columns))
    width, height = PICTURE_SIZE + GAP, PICTURE_SIZE + 5 * LINE + GAP
    size = (columns * width + GAP, math.ceil(len(checks) / columns) * height + GAP)
    sheet = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for index, check in enumerate(checks):
        x, y = GAP + index % columns * width, GAP + index // columns * height
        if check.scene and check.scene.picture is not None:
            sheet.paste(Image.fromarray(check.scene.picture), (x, y))
        else:
            draw.rectangle((x, y, x + PICTURE_SIZE - 1, y + PICTURE_SIZE - 1), "gainsboro")
        for row, (text, color) in enumerate(_caption(check)):
            draw.text((x, y + PICTURE_SIZE + 2 + row * LINE), text, color, font)
    sheet.save(png := io.BytesIO(), "PNG")
    write_atomically(path, png.getvalue())


def _caption(check: TaskCheck) -> list[tuple[str, str]]:
    sentence = check.task.bddl_sentence if check.task else ""
    name = check.name if len(check.name) <= 2 * LETTERS else f"...{check.name[3 - 2 * LETTERS :]}"
    kinds = ", ".join(dict.fromkeys(finding.check for finding in check.findings))
    return [
        *((line, "black") for line in textwrap.wrap(sentence, LETTERS, max_lines=2)),
        *((name[start : start + LETTERS], "dimgray") for start in range(0, len(name), LETTERS)),
        ("can't run" if check.refusal else textwrap.shorten(kinds, LETTERS), "firebrick"),
    ]
