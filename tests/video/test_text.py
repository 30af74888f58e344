from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageDraw

from galahad.video import text

BOX = (20, 20, 380, 70)


def drawn(words):
    image = Image.new("L", (400, 90))
    text.write(ImageDraw.Draw(image), words, BOX, 24, (255,), bold=True, align=0.5)
    return np.array(image)


@pytest.fixture
def install(monkeypatch):
    """Choose the machine's fonts, from those that matplotlib ships."""

    def fonts(*names):
        paths = [str(Path(matplotlib.get_data_path(), "fonts", "ttf", name)) for name in names]
        monkeypatch.setattr(text, "_installed_fonts", lambda: paths)
        text._font_for.cache_clear()

    yield fonts
    text._font_for.cache_clear()


@pytest.mark.parametrize(
    "words", ["<b>milk</b> &amp;", r"$\frac{a}{b}$ 5% _x^2", "=SUM(A1)", "Возьми молоко", "γάλα"]
)
def test_markup_and_other_alphabets_are_drawn_letter_for_letter(words, install):
    install()
    assert text.font_warnings([words]) == []
    letters = sum(text.width_of(letter, 24) for letter in words.replace(" ", ""))
    assert text.width_of(words.replace(" ", ""), 24) == pytest.approx(letters, rel=0.06)
    assert all(not np.array_equal(drawn(words), drawn(words.replace(c, ""))) for c in words[:3])


def test_a_character_with_no_font_is_named_and_shown_as_its_code_point(install):
    install()
    (warning,) = text.font_warnings(["milk の"])
    assert "の" in warning
    assert np.array_equal(drawn("milk の"), drawn("milk [U+306E]"))


def test_an_installed_font_fills_in_for_another_script(install):
    install("STIXGeneral.ttf")
    assert text.font_warnings(["の ქ"]) == []
    assert text.width_of("の ქ", 24) > text.width_of("ქ", 24) + 10
    assert not np.array_equal(drawn("の ქ"), drawn("[U+306E] ქ"))


@pytest.mark.parametrize("words", ["pick it up " * 12, "w" * 2000, "two\nlines\tand more " * 40])
def test_long_text_stays_in_its_box(words):
    rows, columns = np.nonzero(drawn(words))
    assert BOX[0] - 1 <= columns.min() < columns.max() <= BOX[2] + 1
    assert BOX[1] - 1 <= rows.min() < rows.max() <= BOX[3] + 1
