"""Results by task, and the test that counts each task once."""

import csv
import io
from statistics import stdev

import pytest
from scipy.stats import binomtest

from galahad.reporting.formats import to_csv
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


def saved(report, name):
    (table,) = [each for each in report.tables if each.name == name]
    return list(csv.DictReader(io.StringIO(to_csv(table))))


def test_the_file_has_a_column_a_task_and_people_see_a_row_a_task(tmp_path):
    ours = tasks_of([3, 1], 4) + tasks_of([2], 4, suite="libero_goal")
    ours[-1]["verdict"] = "error"
    report = report_of(
        make_run(tmp_path / "a", ours, "a"), make_run(tmp_path / "b", tasks_of([0], 4), "b")
    )
    a, b = saved(report, "by_task")
    names = ("libero_goal/task_0", "libero_object/task_0", "task_1")
    assert [float(a[name]) for name in names] == [2 / 3, 0.75, 0.25]
    assert [b[name] for name in names] == ["", "0.0", ""] and a[f"{names[0]} left out"] == "1"
    shown = report.by_task.explained()
    assert shown.columns == ["task", "a", "b", "why left out"] and len(shown.rows) == 3


def test_a_methods_task_is_the_mean_over_its_seeds(tmp_path):
    runs = [
        make_run(tmp_path / f"s{k}", tasks_of([k], n), f"s{k}", {"method": "ours"})
        for k, n in ((1, 4), (6, 8))
    ]
    (row,) = saved(report_of(*runs), "by_task")
    assert (row["method"], row["task_0"], row["task_0 seeds"]) == ("ours", "0.5", "2")
    assert float(row["task_0 sd"]) == pytest.approx(stdev([0.25, 0.75]))
