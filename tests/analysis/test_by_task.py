"""Results by task, and the test that counts each task once."""

import pytest
from scipy.stats import binomtest

from tests.reporting.folders import in_turn, make_run, report_of, table_of


def tasks_of(wins, scenes=20, **values):
    """Task number i has wins[i] successes among its scenes."""
    return [
        spec
        for number, k in enumerate(wins)
        for spec in in_turn(
            ("COMPLETED_B", k), ("KEPT_A", scenes - k), task=f"task_{number}", **values
        )
    ]


@pytest.mark.parametrize(
    ("ours", "theirs", "won", "lost", "holds"),
    [
        ([20, 20, 5, 5, 5, 5], [0, 0, 6, 5, 5, 5], 2, 1, False),
        ([10] * 6, [5] * 6, 6, 0, True),
        # The episodes favour one side, and the tasks the other.
        ([20, 20, *[0] * 12], [0, 0, *[1] * 12], 2, 12, False),
    ],
)
def test_a_lead_by_scene_need_not_hold_by_task(tmp_path, ours, theirs, won, lost, holds):
    report = report_of(
        make_run(tmp_path / "a", tasks_of(ours), "a"),
        make_run(tmp_path / "b", tasks_of(theirs), "b"),
    )
    (row,) = table_of(report, "pairs")
    assert row["established"] and row["tasks"] == len(ours)
    assert row["p by task"] == pytest.approx(binomtest(won, won + lost).pvalue)
    assert row["established by task"] is holds
    assert ("also for other tasks" in report.differences[0]) is holds


def test_episodes_left_out_can_undo_a_lead_by_task(tmp_path):
    ours = tasks_of([15] * 5 + [6])
    ours[-1]["verdict"] = "error"
    report = report_of(
        make_run(tmp_path / "a", ours, "a"), make_run(tmp_path / "b", tasks_of([5] * 6), "b")
    )
    (row,) = table_of(report, "pairs")
    assert row["p by task"] < 0.05 and row["established"] and row["established by task"]
    theirs = tasks_of([5] * 6)
    theirs[-1]["verdict"] = "error"
    report = report_of(make_run(tmp_path / "c", ours, "a"), make_run(tmp_path / "d", theirs, "b"))
    (row,) = table_of(report, "pairs")
    assert row["p by task"] < 0.05 and row["established"] and not row["established by task"]
