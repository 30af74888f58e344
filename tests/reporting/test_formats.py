import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from galahad.analysis import stats
from galahad.analysis.table import PValue, Table, one_line
from galahad.reporting import formats
from galahad.reporting.paper.latex import latex_text
from galahad.reporting.paper.tables import to_latex
from galahad.reporting.text import to_text
from tests.reporting.folders import HOSTILE

WORDS = st.text("abcXYZ_/=.", min_size=1, max_size=120)
GAPPED = stats.Rate(12345, 20000, 0.61, 0.62, (("error", 7), ("never_fired", 2)))
CELLS = st.one_of(WORDS, st.integers(0, 10**6), st.just(stats.rate(12345, 20000)), st.just(GAPPED))


def holding(text, rate=stats.rate(2, 52)):  # noqa: B008
    return Table("t", "Title", ["arm", "rate"], [[text, rate]])


@given(st.lists(CELLS, min_size=1, max_size=14), st.integers(40, 120), st.integers(0, 1))
def test_text_fits_any_width_and_loses_nothing(row, width, keys):
    table = Table("t", "Title", [f"column {n}" for n in range(len(row))], [row], keys=keys)
    text = to_text(table, width)
    assert max(map(len, text.splitlines())) <= width
    squeezed = "".join(text.split())
    for cell in row:
        assert all(part in squeezed for part in one_line(cell).split())


def test_control_characters_never_reach_a_terminal():
    text = to_text(holding("red \x1b[31m\nbell \a"))
    assert r"red \x1b[31m bell \x07" in text


def test_rounding_hides_no_failure_and_no_small_p():
    assert one_line(stats.rate(19999, 20000)).startswith("19999/20000 99.995%")
    assert one_line(stats.rate(0, 0)) == "0/0"
    assert one_line(PValue(2e-9)) == "2e-09"


@pytest.mark.parametrize("text", [HOSTILE, "*a* _b_ `c` [d](e) ~~f~~ &amp; a_b \\| \\"])
def test_markdown_keeps_text_as_text(text):
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(formats.to_markdown(holding(text)))
    )
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [(each.type, each.content) for each in cells[3]] == [("text", text)]
    assert cells[4][0].content == "2/52 3.8% [1.1, 13.0]"


@pytest.mark.parametrize("text", [HOSTILE, "+1", "-x", "@SUM(A1)", "\t=1", " =1"])
def test_csv_disarms_formulas(text):
    (row,) = csv.DictReader(io.StringIO(formats.to_csv(holding(text))))
    assert row["arm"] == f"'{text}"


def test_csv_has_unrounded_numbers_and_plain_text_unchanged():
    table = Table("t", "T", ["arm", "rate", "gap"], [['a, "b"\nc', stats.rate(2, 52), -0.25]])
    (row,) = csv.DictReader(io.StringIO(formats.to_csv(table)))
    assert (row["arm"], row["rate k"], row["rate n"], row["gap"]) == (
        'a, "b"\nc',
        "2",
        "52",
        "-0.25",
    )
    assert float(row["rate"]) == 2 / 52
    assert float(row["rate high"]) == stats.wilson(2, 52)[1]


def test_latex_escapes_every_special():
    assert latex_text("[a] $x_1^2$ & 5% #{\\b} ~<|>") == (
        r"{[}a{]} \$x\_1\textasciicircum{}2\$ \& 5\% \#\{\textbackslash{}b\} "
        r"\textasciitilde{}\textless{}\textbar{}\textgreater{}"
    )
    assert "把牛奶" in to_latex(holding(HOSTILE))
