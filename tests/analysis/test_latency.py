"""Rates and reactions against the delay, from counts that are known."""

import json

import numpy as np
import pytest

from galahad.records.latency import Latency
from galahad.records.run import find_runs
from galahad.reporting.notebook import report_html
from galahad.reporting.page import render_page
from galahad.reporting.paper.methods import methods
from galahad.reporting.screen import HEIGHT, screen
from galahad.tasks.goals import STOP
from tests.analysis.test_robustness import specs
from tests.command import DEMO_CELL, DRIFTER, SHORT, fake, galahad_here
from tests.reporting.folders import count, make_run, report_of, table_of

LOSS = {"hold": 1, "stale": 3, "skip": 0}
"""The scenes that each step of delay loses."""


def late(episodes, mode, steps):
    return [each | {"latency": Latency(steps=steps, mode=mode)} for each in episodes]


def switches(successes, steps):
    """Scene n turns after n steps and the delay, if it follows."""
    episodes = specs(successes, switch=True)
    for each in episodes[:successes]:
        each["steps_to_turn"] = each["trial"] + steps
    return episodes


@pytest.fixture
def report(tmp_path):
    plain, switched = specs(20), switches(19, 0)
    for mode, loss in LOSS.items():
        for steps in (2, 4, 6):
            plain += late(specs(20 - loss * steps), mode, steps)
            switched += late(switches(19 - loss * steps, steps), mode, steps)
    return report_of(make_run(tmp_path / "a", plain), make_run(tmp_path / "b", switched))


def test_the_tables_have_each_mode_and_delay(report):
    rows = table_of(report, "latency")
    assert len(rows) == 20
    for row in rows:
        lost = LOSS.get(row["mode"], 0) * row["delay"]
        most = 20 if row["condition"] == "no switch" else 19
        assert count(row["reached the goal"]) == (most - lost, 20)
        if row["delay"]:
            assert row["drop"].value == pytest.approx(lost / 20)
            assert row["established"] == (lost >= 12)
    turns = table_of(report, "latency_steps_to_turn")
    assert len(turns) == 10
    for row in turns:
        n = 19 - LOSS.get(row["mode"], 0) * row["delay"]
        assert (row["episodes"], row["left out"]) == (n, 20 - n)
        assert row["median"] == (n - 1) / 2 + row["delay"]
        # The slow scenes are lost first, which lowers the median and not the paired difference.
        assert (row["added"], row["pairs"]) == ((row["delay"], n) if row["delay"] else (None, None))


def test_every_view_shows_them(report, tmp_path):
    lines = [line.split() for line in screen(report, ["one", "two", "three"]).splitlines()]
    assert len(lines) <= HEIGHT
    assert ["stale", "100%", "70%", "40%*", "10%*", "stale", "95%", "65%", "35%*", "5%*"] in lines
    assert ["stale", "9", "(1)", "8", "(7)", "7", "(13)", "6", "(19)"] in lines
    assert "at worst in 2 of 20, with 6 steps of delay (stale)" in report.headline
    assert "with 6 steps of delay (stale)" in render_page(report, [], tmp_path)
    assert "7 (13)" in report_html(report) and "by 2, 4 and 6 steps" in methods(report)
    assert report.metrics["stale_4/none/delay_drop"] == pytest.approx(0.6)
    assert report.metrics["stale_4/at_step/steps_to_turn_left_out"] == 13
    (plot,) = [each for each in report.plots if each.name == "by_delay"]
    drawn = [e.get_ydata() for e in plot.figure.axes[2].lines if len(e.get_ydata()) > 1]
    assert np.allclose(drawn, [[9, 10, 11, 12], [9, 8, 7, 6], [9, 11, 13, 15]])
    assert not [each for each in report.caveats if "Compared with nothing" in each]
    json.dumps(report.as_json(), allow_nan=False)


def test_a_stop_has_the_travel_after_it(tmp_path):
    def stops(metres):
        told = {"new_goal": STOP, "B": None, "travel_after_swap": metres}
        return [each | told for each in specs(3, switch=True, scenes=3)]

    broken = [*stops(0.1)[:2], stops(None)[2] | {"verdict": "error"}]
    report = report_of(make_run(tmp_path / "a", stops(0.02) + late(broken, "stale", 4)))
    rows = table_of(report, "latency_travel_after_swap")
    assert [(row["median"], row["left out"]) for row in rows] == [(0.02, 0), (0.1, 1)]
    assert rows[1]["added"] == pytest.approx(0.08)


def test_a_delay_and_a_perturbation_are_each_held_against_their_own_baseline(tmp_path):
    undelayed = specs(20) + specs(15, "camera", 3)
    delayed = late(specs(18) + specs(5, "camera", 3), "skip", 4)
    metrics = report_of(make_run(tmp_path / "a", undelayed + delayed)).metrics
    drops = {name: value for name, value in metrics.items() if name.endswith("drop")}
    assert drops == pytest.approx(
        {"camera_3/drop": 0.25, "camera_3/skip_4/drop": 0.65}
        | {"skip_4/delay_drop": 0.1, "camera_3/skip_4/delay_drop": 0.5}
    )


@pytest.mark.slow
def test_the_experiment_gives_a_users_policy_its_own_contract_on_the_same_scenes(tmp_path):
    keys = ("experiment=latency", "swap=at_step", "latency.steps=0,2", "env=openpi")
    galahad_here(*fake(*DRIFTER, *DEMO_CELL, *SHORT, *keys), f"hydra.sweep.dir={tmp_path}")
    runs = find_runs(tmp_path)
    assert len(runs) == 6 and {run.manifest.contract["name"] for run in runs} == {"openpi"}
    assert len({run.manifest.contract["hash"] for run in runs}) == 1
    report = report_of(*runs)
    found = [(row["mode"], row["reached the goal"].n) for row in table_of(report, "latency")]
    assert found == [(None, 1), ("hold", 1), ("stale", 1), ("skip", 1)]
    assert [row["episodes"] for row in table_of(report, "query_time")] == [4]
