"""The count of each stage, and the sentence with which a run near zero ends."""

import pytest

from galahad.analysis.stages import ADVICE, stall_sentences
from tests.command import DEMO_CELL, SHORT, fake_run, rows_of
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


@pytest.mark.slow
def test_a_run_that_scores_zero_names_the_stage_and_the_command(tmp_path):
    printed = " ".join(fake_run(tmp_path, "policy=idle", *DEMO_CELL, *SHORT).split())
    assert [row["stage_reached"] for row in rows_of(tmp_path)] == ["still"]
    assert "the hand hardly moved" in printed and "galahad diagnose" in printed
