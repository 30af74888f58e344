"""The count of each stage, and the sentence with which a run near zero ends."""

import pytest

import galahad
from galahad.analysis.episodes import rerouted
from galahad.analysis.stages import ADVICE, stall_in, stall_sentences
from galahad.records.migration import current_measures
from galahad.records.schema import Row
from galahad.records.words import stall_words
from tests.command import DEMO_CELL, SHORT, all_inline, fake_run, rows_of
from tests.reporting.folders import count, in_turn, make_run, report_of, table_of


def at(stage, **more):
    return {"stage_reached": stage, **more}


def test_a_stage_counts_all_that_got_further_and_no_episode_vanishes(tmp_path):
    specs = in_turn(
        ("NEITHER", 6, at("touched")),
        ("NOT_SWAPPED", 2, at("moved")),
        ("GRASPED_B", 1, at("carried")),
        ("COMPLETED_B", 1, at("placed")),
        ("error", 1),
    )
    report = report_of(make_run(tmp_path / "run", specs))
    (row,) = table_of(report, "stages")
    counts = [count(row[stage]) for stage in ("moved", "touched", "grasped", "placed")]
    assert counts == [(10, 10), (8, 10), (2, 10), (1, 10)]
    assert row["moved"].left_out == (("error", 1),)
    stall, advice = stall_sentences(report.results)
    assert "in 6 of 10 episodes the hand touched the target, but never grasped it" in stall
    assert advice == ADVICE


@pytest.mark.parametrize(
    "specs",
    [
        in_turn(("NEITHER", 8, at("moved")), ("COMPLETED_B", 2, at("placed"))),
        in_turn(("KEPT_A", 5, at("moved", t_old_goal=90))),
        in_turn(("NEITHER", 5, at("moved", probe="nonsense"))),
        in_turn(("NEITHER", 5)),
    ],
    ids=["some succeed", "it completes the old task", "a probe hinders it", "an old run"],
)
def test_no_stall_is_named(specs, tmp_path):
    assert stall_sentences(report_of(make_run(tmp_path / "run", specs)).results) == []


def test_a_drawer_is_in_no_rate_of_lifting_and_a_pushed_plate_was_not_lifted(tmp_path):
    opened = {"new_goal": (("open", "top"),), "stages_seen": ("still", "moved", "operated")}
    pushed = {"stages_seen": ("still", "moved", "touched", "pushed", "placed")}
    specs = in_turn(("COMPLETED_B", 3, opened), ("COMPLETED_B", 2, pushed))
    report = report_of(make_run(tmp_path / "run", specs))
    (plate,), (drawer,) = table_of(report, "stages"), table_of(report, "fixture_stages")
    counts = [count(plate[stage]) for stage in ("pushed", "lifted", "placed")]
    assert counts == [(2, 2), (0, 2), (2, 2)]
    assert (count(drawer["touched"]), count(drawer["operated"])) == ((0, 3), (3, 3))


def test_failures_name_the_wrong_object_and_a_finished_first_task(tmp_path):
    specs = in_turn(
        ("NEITHER", 3, {"other_object": "cream_cheese_1"}),
        ("NEITHER", 2, {"success_old_goal": True}),
        ("NEITHER", 1),
        ("COMPLETED_B", 1, {"other_object": "butter_1"}),
    )
    report = report_of(make_run(tmp_path / "run", specs))
    assert list(report.groups[0].failures) == [
        ("other_object", 3),
        ("first_done", 2),
        ("NEITHER", 1),
    ]
    (row,) = table_of(report, "wrong_objects")
    assert count(row["picked up a wrong object"]) == (4, 7)
    assert row["objects"] == "cream cheese in 3, butter in 1"


def test_a_stall_is_worded_for_its_kind_of_goal():
    pots = (("on", "pot_1", "stove"), ("on", "pot_2", "stove"), ("turnon", "stove"))
    assert "one of the targets" in stall_words("touched", pots)
    assert "every target" in stall_words("carried", pots)
    assert "grasp" not in stall_words("touched", pots[2:])
    assert "approach" not in stall_words("moved", pots[2:])
    assert stall_words("operated", pots[2:]) is None


def test_a_former_row_has_no_stage_and_has_turned_to_an_object_that_it_picked_up(tmp_path):
    specs = in_turn(("GRASPED_B", 1, at("lifted", rerouted=False)))
    (row,) = report_of(make_run(tmp_path / "run", specs)).groups[0].rows
    former = Row(**{k: v for k, v in row if k not in ("other_object", "stages_seen")})
    assert (rerouted(row), rerouted(former)) == (False, True)
    assert (stall_in(former), current_measures(former)["stage_reached"]) == (None, None)


@pytest.mark.simulator
def test_a_cheat_that_fetches_the_nearest_object_is_said_to_do_so(tmp_path):
    case = ["task.names=[alphabet_soup]", "task.trials=1", "swap.to=milk_1", "swap.step=20"]
    with all_inline():
        galahad.evaluate(overrides=["policy=nearest", *case], out=tmp_path / "run", quiet=True)
    (row,) = rows_of(tmp_path / "run")
    assert (row["verdict"], row["other_object"]) == ("NEITHER", "butter_1")


@pytest.mark.slow
def test_a_script_that_scores_zero_has_its_stage_named_and_is_not_sent_to_diagnose(tmp_path):
    printed = " ".join(fake_run(tmp_path, "policy=idle", *DEMO_CELL, *SHORT).split())
    assert [row["stage_reached"] for row in rows_of(tmp_path)] == ["still"]
    assert "the hand hardly moved after the switch" in printed and "diagnose" not in printed
