"""The steerability score, on made-up outcomes of the real plan."""

import json
import pickle
import runpy
from pathlib import Path

import pytest

from galahad.analysis import stats
from tests.command import fake_run
from tests.reporting.folders import count, episodes, make_run, report_of, table_of
from tests.reporting.matrix import matrix_run

DONE, KEPT = "COMPLETED_B", "KEPT_A"
SMALL = ("task.names=[turn_on,wine_bottle_on_the_rack]", "task.trials=2")
STEPS = "swap.steps=[0,10,20,30]"
COVERAGE = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/steerability_coverage.py"))


def early(episode):
    return DONE if episode.planned_step <= 10 else KEPT


def scores(*runs):
    return report_of(*runs).as_json()["steerability"]


def test_the_score_is_the_mean_over_rated_episodes_and_says_what_it_leaves_out(tmp_path):
    def outcome(episode):
        if episode.planned_step == 30:
            return "error" if episode.trial else {"verdict": "NEITHER", "success_wide_on": True}
        return early(episode)

    report = report_of(matrix_run(tmp_path / "run", outcome, *SMALL, STEPS))
    tally = report.write_summary(tmp_path, page=False)
    (found,) = json.loads((tmp_path / "summary.json").read_text())["steerability"]
    assert (found["label"], found["n"], found["score"]) == ("mine", 126, 72 / 126)
    assert (found["left_out"], found["if_all_failed"]) == ({"error": 18}, 0.5)
    assert found["low"] < found["score"] < found["high"]
    assert (found["wide_on"]["k"], found["after_start"]["k"]) == (90, 36)
    assert found["from_start"]["score"] == 1
    assert (found["any_order"]["k"], found["any_order"]["n"]) == (72, 126)
    assert [each["score"] for each in found["by_step"]] == [1, 1, 0, 0]
    assert [each["n"] for each in found["by_pair"]] == [7] * 18
    metrics = report.metrics
    assert (metrics["steerability"], metrics["steerability_low"]) == (found["score"], found["low"])
    assert (metrics["COMPLETED_B_low"], metrics["step_20/COMPLETED_B"]) == (found["low"], 0)
    assert "4 steps from 0 to 30: mine followed the new instruction in 72 of 126" in report.headline
    assert tally.count("by scene 95%") == 1
    assert pickle.loads(pickle.dumps(report)).metrics == metrics


def test_one_run_over_steps_gives_what_a_sweep_over_them_gives(tmp_path):
    one = matrix_run(tmp_path / "one", early, *SMALL, "swap.steps=[0,20]")
    sweep = [
        matrix_run(tmp_path / str(n), early, *SMALL, f"swap.steps=[{n}]", "arm=mine")
        for n in (20, 0)
    ]
    assert scores(one) == scores(*sweep)


def test_a_plain_run_has_no_score_and_no_new_table(tmp_path):
    report = report_of(make_run(tmp_path / "run", episodes(DONE, 3, hand_at_swap="reaching")))
    assert report.as_json()["steerability"] == []
    assert [table.name for table in report.tables if not table.detail] == ["by_arm"]


def test_policies_are_paired_step_by_step_and_a_sample_raises_no_warning(tmp_path):
    sample = (*SMALL, STEPS, "sample=50")
    runs = [matrix_run(tmp_path / name, early, *sample, policy=name) for name in "ab"]
    report = report_of(*runs)
    (pair,) = table_of(report, "pairs_over_steps")
    assert (pair["first"].n, pair["only first"], pair["only second"]) == (50, 0, 0)
    assert [each["label"] for each in scores(*runs)] == ["a", "b"]
    assert "Warning" not in report.to_text()


def test_a_score_has_one_interval_wherever_it_is_shown(tmp_path):
    report = report_of(*(matrix_run(tmp_path / p, early, *SMALL, STEPS, policy=p) for p in "ab"))
    score = table_of(report, "steerability")[0]["followed"]
    assert score.high - score.low < 0.5  # Four scenes that count as one each would give 0.7.
    assert table_of(report, "pairs_over_steps")[0]["first"] == score
    assert table_of(report, "by_separation")[0][DONE] == score
    assert table_of(report, "verdicts")[0][DONE] == table_of(report, "by_arm")[0][DONE]


def test_a_whole_run_at_step_0_gives_a_sample_its_ceiling_and_leaves_its_score(tmp_path):
    sample = matrix_run(tmp_path / "sample", early, *SMALL, STEPS, "sample=50")
    start = matrix_run(tmp_path / "start", early, *SMALL, "swap.steps=[0]")
    (alone,), (both,) = scores(sample), scores(sample, start)
    assert (both["score"], both["n"], both["from_start"]["n"]) == (alone["score"], 50, 36)
    (row,) = table_of(report_of(sample, start), "after_a_switch")
    assert (row["from the start"], row["followed"].n) == ("it succeeds", alone["after_start"]["n"])
    assert "Warning" not in report_of(sample, start).to_text() and both["score"]


def test_runs_that_weigh_some_pairs_more_have_no_score(tmp_path):
    whole = matrix_run(tmp_path / "whole", early, *SMALL, STEPS)
    more = matrix_run(tmp_path / "more", early, "task.names=[turn_on]", "task.trials=[7]", STEPS)
    assert "weigh more" not in " ".join(report_of(whole).to_text().split())
    report = report_of(whole, more)
    text, (found,) = " ".join(report.to_text().split()), scores(whole, more)
    assert "weigh more" in text and "called its steerability" not in text
    pooled = found, found["any_order"], found["after_start"], found["from_start"]
    assert {each["score"] for each in pooled} == {None} and "steerability" not in report.metrics
    assert {each["score"] for each in found["by_pair"]} == {0.5}


@pytest.mark.slow
def test_a_sample_that_stopped_early_keeps_its_score(tmp_path):
    keys = "experiment=steerability", "policy=idle", "env.wide_on=null", "env.max_steps=8"
    fake_run(tmp_path, *keys, SMALL[0], "swap.steps=[0,2,4]", "sample=200", "until.width=0.3")
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["planned"] < 200 and summary["steerability"][0]["score"] == 0


def test_pairs_that_may_be_impossible_or_trivial_are_named(tmp_path):
    def outcome(episode):
        target, late = episode.instruction_B, episode.planned_step == 30
        if "drawer of" in target or ("push" in target and episode.planned_step):
            return "NEITHER"
        if "cheese" in target and late and "stove" in episode.task:
            why = {"not_swapped_reason": "goal_before_heard", "t_new_goal": 20}
            return {"verdict": "NOT_SWAPPED", **why}
        return DONE

    report = report_of(matrix_run(tmp_path / "run", outcome, *SMALL, STEPS))
    found = [
        (row["target"].split()[0].lower(), row["remark"], row["episodes"])
        for row in table_of(report, "steerability_remarks")
    ]
    assert sorted(found) == [
        *[("open", "never reached, even from the start", 10)] * 2,
        *[("push", "reached from the start, never after a switch", 6)] * 2,
        ("put", "reached without being asked for", 2),
    ]
    assert count(table_of(report, "steerability")[0]["followed"]) == (114, 142)
    heatmap = report.plots[0].figure.axes[0]
    sources = [label.get_text() for label in heatmap.get_yticklabels()]
    targets = [label.get_text() for label in heatmap.get_xticklabels()]
    squares = {
        (sources[round(text.get_position()[1])], targets[text.get_position()[0]]): text.get_text()
        for text in heatmap.texts[::2]
    }
    assert squares["turn on the stove", "push the plate to the front of the stove"] == "25†"
    assert squares["turn on the stove", "put the cream cheese in the bowl"] == "100*"
    assert squares[sources[-1], "open the middle drawer of the cabinet"] == "0"


@pytest.mark.parametrize(("scenes", "size"), [(10, 110), (1, 30)])
def test_a_sample_is_unbiased_and_its_interval_covers(scenes, size):
    shape = (5, 4, 5, scenes)
    samples = COVERAGE["samples_of"](shape, size, 30)
    for kind in COVERAGE["KINDS"].values():
        found = COVERAGE["simulate"](shape, samples, kind, 5)
        assert abs(found.bias) < 3.5 * found.bias_error
        assert min(found.covers_plan, found.covers_all_scenes) >= 0.92


def test_the_interval_is_wide_where_scenes_differ_and_narrow_where_only_tasks_do():
    def width(outcome):
        cells = [(task, scene) for task in range(10) for scene in range(10)] * 20
        low, high = stats.stratified_interval((*cell, outcome(*cell)) for cell in cells)
        return high - low

    assert width(lambda task, scene: scene < 5) == pytest.approx(0.192, abs=0.001)
    assert width(lambda task, scene: task < 5) == pytest.approx(0.044, abs=0.001)
    assert width(lambda task, scene: True) == pytest.approx(0.037, abs=0.001)
