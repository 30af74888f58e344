"""A difference is established only if the episodes that are left out can't undo it."""

import pytest

from galahad.analysis import sentences
from galahad.api.products import write_report
from galahad.reporting.paper.main_table import main_table
from galahad.reporting.screen import screen
from tests.reporting.folders import in_turn, make_run, report_of

DONE, KEPT, NO_TEST = "COMPLETED_B", "KEPT_A", "NOT_SWAPPED"


def two_policies(folder, rest, others_rest, wins=8, count=8, names="ab"):
    """The first wins `wins` scenes. In `count` more, they have these outcomes."""
    sides = (in_turn((DONE, wins), (rest, count)), in_turn((KEPT, wins), (others_rest, count)))
    runs = (make_run(folder / n, specs, n) for n, specs in zip(names, sides, strict=True))
    return report_of(*runs)


@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize(
    ("rest", "others_rest", "stands"),
    [
        ("error", DONE, False),
        ("missing", "missing", False),
        (KEPT, "error", False),
        (KEPT, NO_TEST, False),
        (NO_TEST, DONE, False),
        (DONE, "error", True),
        ("error", KEPT, True),
        (NO_TEST, NO_TEST, True),
    ],
)
def test_the_worst_case_decides(tmp_path, rest, others_rest, stands, names):
    (condition,) = two_policies(tmp_path, rest, others_rest, names=names).conditions
    (contrast,) = condition.comparisons
    assert contrast.is_established == stands
    assert sentences.comparison_sentence(contrast).endswith(
        "on this one task." if stands else "episodes left out could undo it."
    )


def test_a_large_lead_outlasts_a_few_errors(tmp_path):
    report = two_policies(tmp_path, "error", DONE, wins=20, count=2)
    assert "an established difference" in report.headline


def test_every_view_says_that_the_lead_could_be_undone(tmp_path):
    report = two_policies(tmp_path, "error", DONE)
    write_report(report, tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text()
    assert 'class="contrast established"' not in page
    views = (
        *(report.headline, screen(report), main_table(report), page),
        (tmp_path / "out/report.md").read_text(),
    )
    for view in views:
        assert "not established, as the 8 episodes left out could undo it" in " ".join(view.split())


def test_a_switch_is_held_to_it_against_its_control(tmp_path):
    control = {"schedule": "placebo", "sends": "same"}
    specs = [
        spec
        for step in (5, 12)
        for spec in in_turn((DONE, 8), ("error", 8), planned_step=step)
        + in_turn((KEPT, 8), (DONE, 8), planned_step=step, **control)
    ]
    report = report_of(make_run(tmp_path / "a", specs))
    assert [(e.is_significant, e.is_established) for e in report.against_controls] == [
        (True, False)
    ] * 2
    (said,) = report.differences
    assert "could undo it" in said
