"""No rate is shown without what would expose a cheat."""

import re

import pytest

from galahad.analysis.by_outcome import outcome_of
from galahad.analysis.outcomes import outcome_table
from galahad.records.schema import IMPORTED, REWORDED
from galahad.reporting.screen import screen
from galahad.tasks.goals import STOP
from tests.reporting.folders import episodes, in_turn, make_run, report_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"
CONTROLS = {"reworded": {"probe": REWORDED}, "placebo": {"schedule": "placebo", "sends": "same"}}


def stop_run(folder, policy, control=None):
    specs = episodes(DONE, 3, new_goal=STOP)
    if control:
        specs += episodes(DONE, 3, new_goal=STOP, arm=f"{policy}/{control}", **CONTROLS[control])
    return make_run(folder / policy, specs, policy)


def on_screen(*runs):
    return " ".join(screen(report_of(*runs)).split())


@pytest.mark.parametrize("control", CONTROLS)
def test_a_row_and_its_control_are_shown_together_or_not_at_all(tmp_path, control):
    shown = on_screen(*(stop_run(tmp_path, f"p{n}", control) for n in range(20)))
    rates, controls = (re.findall(r"(p\d+):? 3 of 3", part) for part in shown.split("Controls"))
    assert 3 < len(rates) < 20 and rates == controls
    assert f"... and {20 - len(rates)} more" in shown


def test_a_stop_with_no_reworded_control_says_what_it_cannot_tell(tmp_path):
    old = stop_run(tmp_path, "old")
    assert "stopping from freezing" in on_screen(old)
    assert any("stopping from freezing" in each for each in report_of(old).caveats)
    assert "stopping from freezing" not in on_screen(stop_run(tmp_path, "new", "reworded"))


def test_the_reworded_control_is_never_said_to_have_been_told(tmp_path):
    told, control = report_of(stop_run(tmp_path, "a", "reworded")).results.groups
    assert (told.is_control, control.is_control) == (False, True)
    words = [outcome_table(each).rows[0][0].words for each in (told, control)]
    assert ["when told" in each for each in words] == [True, False]
    deed, kind = outcome_of(control.entries[0], "reworded")
    assert kind == "control" and "unasked" in deed


def test_luck_with_the_nearest_object_is_under_the_rate(tmp_path):
    specs = in_turn((DONE, 1, {"new_object_nearest": True}), (KEPT, 4))
    assert "nearest one; where it wasn't, 0 of 4" in on_screen(make_run(tmp_path / "a", specs))


def test_the_tables_of_how_it_was_run_mark_what_is_imported(tmp_path):
    source = {"_target_": IMPORTED, "file": "a", "sha256": "a", "format": "csv", "conditions": []}
    theirs = make_run(tmp_path / "a", episodes(DONE, 1), "theirs", {"policy": source})
    ours = make_run(tmp_path / "b", episodes(DONE, 1), "ours")
    for runs, marked in (([theirs], "all [imported]"), ([theirs, ours], "theirs [imported]")):
        for table in report_of(*runs).provenance:
            assert any(marked in each for each in table.column("arms")), table.name
