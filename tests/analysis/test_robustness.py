"""The drop under perturbations, against counts that are known."""

import numpy as np
import pytest

from galahad.analysis.flat import episodes_table
from galahad.api.conclude import log_folder
from galahad.errors import InputError
from galahad.records.perturbation import Perturbation
from galahad.reporting.page.data import episode_data
from galahad.reporting.screen import HEIGHT, screen
from galahad.tracking.wandb_runs import Tracker
from tests.reporting.folders import count, make_run, report_of, table_of
from tests.run.in_process import plan as plan_for
from tests.tracking.wandb_reader import read_wandb

KINDS = ("camera", "light", "texture", "noise", "robot")
PLAIN = {"B": None, "schedule": "none", "planned_step": None, "instruction_B": None}


def specs(successes, kind=None, level=None, switch=False, scenes=20, first=0):
    """The first `successes` scenes reach their goal."""
    good, bad = ("COMPLETED_B", "KEPT_A") if switch else ("SUCCESS", "FAILURE")
    shared = {} if switch else dict(PLAIN)
    if kind:
        shared["perturbation"] = Perturbation(kind=kind, level=level)
    return [
        {"verdict": good if trial < successes else bad, "trial": first + trial, **shared}
        for trial in range(scenes)
    ]


def whole_experiment(folder, policy="mine"):
    """The nth kind loses n scenes a level of the plain task's 20, and of a switch's 18."""
    runs = []
    for switch, most in ((False, 20), (True, 18)):
        episodes = specs(most, switch=switch)
        for loss, kind in enumerate(KINDS):
            for level in range(1, 6):
                episodes += specs(max(most - loss * level, 0), kind, level, switch)
        runs.append(make_run(folder / f"{policy}-{switch}", episodes, policy))
    return runs


def test_every_view_has_the_drop_of_each_kind_and_level(tmp_path):
    report = report_of(*whole_experiment(tmp_path))
    rows = table_of(report, "robustness")
    assert len(rows) == 50
    for row in rows:
        most = 20 if row["condition"] == "no switch" else 18
        lost = min(KINDS.index(row["perturbation"]) * row["level"], most)
        assert (count(row["unperturbed"]), count(row["perturbed"])) == (
            (most, 20),
            (most - lost, 20),
        )
        assert row["drop"].value == pytest.approx(lost / 20)
        assert row["p by scene"] == pytest.approx(min(1, 2 / 2**lost))
        # Alone, six scenes would do. Among 25, it takes ten.
        assert row["established"] == (lost >= 10)
    assert report.metrics["noise_4/none/drop"] == pytest.approx(0.6)
    assert report.metrics["noise_4/at_step/COMPLETED_B"] == pytest.approx(0.3)
    assert report.metrics["none/SUCCESS"] == 1

    lines = screen(report, ["one", "two", "three"]).splitlines()
    assert len(lines) <= HEIGHT
    assert ["noise", *["15", "30", "45", "60*", "75*"]] * 2 in [line.split() for line in lines]
    (plot,) = [each for each in report.plots if each.name == "drop_by_level"]
    drawn = [e.get_ydata() for e in plot.figure.axes[0].lines[1:] if e.get_linestyle() == "-"]
    assert np.allclose(drawn, 5 * np.outer(range(5), range(1, 6)))
    assert not [each for each in report.caveats if "Compared with nothing" in each]


def test_a_drop_is_of_the_scenes_that_both_scored(tmp_path):
    perturbed = specs(2, "camera", 3, scenes=12)
    perturbed[-1]["verdict"] = "error"
    report = report_of(
        make_run(tmp_path / "a", specs(12)),
        make_run(tmp_path / "b", perturbed),
        make_run(tmp_path / "c", specs(0, "camera", 3), "another"),
        make_run(tmp_path / "d", specs(0, "light", 3, first=20)),
    )
    (row,) = table_of(report, "robustness")
    assert (count(row["unperturbed"]), count(row["perturbed"])) == ((11, 11), (2, 11))
    assert row["perturbed"].n_left_out == 1
    assert report.robustness[0].grids[0].rows == [["camera", "82*?"]]
    assert {each.name for each in report.conditions} == {
        "no switch",
        "no switch, camera perturbed at level 3",
        "no switch, light perturbed at level 3",
    }


def test_a_perturbed_run_is_named_and_is_no_score_of_its_suite(tmp_path):
    report = report_of(make_run(tmp_path / "a", specs(5, "camera", 3)))
    assert not report.method_tables and not report.robustness
    (group,) = episode_data(report.results, {})[0]["arms"]
    assert "camera perturbed at level 3" in group["label"]
    assert "camera perturbed at level 3" in screen(report)
    episodes = episodes_table(report.results)
    assert {*episodes.column("perturb"), *episodes.column("perturb_level")} == {"camera", 3}


def test_one_run_of_all_kinds_plans_what_a_run_of_each_would():
    def plan(*overrides):
        return plan_for("task.names=[milk]", "task.trials=2", *overrides)

    apart = plan() + [
        episode
        for kind in KINDS
        for level in (2, 5)
        for episode in plan(f"perturb={kind}", f"perturb.level={level}")
    ]
    together = plan("perturb=all", "perturb.level=[5,2,2]")
    assert len(together) == 22
    assert {each.episode_id: each for each in together} == {e.episode_id: e for e in apart}
    for bad in ("kinds=[camra]", "kinds=[]", "level=6", "level=[]"):
        with pytest.raises(InputError, match=bad.partition("=")[0]):
            plan("perturb=all", f"perturb.{bad}")


def test_a_control_stays_with_the_switch_of_its_own_perturbation(tmp_path):
    episodes = []
    for kind, cheats in ((None, 0), ("camera", 7)):
        episodes += specs(9, kind, 3, switch=True)
        held = specs(cheats, kind, 3, switch=True)
        episodes += [each | {"schedule": "placebo", "sends": "same"} for each in held]
    report = report_of(make_run(tmp_path / "a", episodes))
    assert len(table_of(report, "robustness")) == 1
    assert report.untold_controls["mine"].startswith("mine: 0 of 20 reached")
    for group in (each for each in report.groups if not each.is_control):
        (control,) = group.controls_among(report.groups)
        assert control.success_rate.k == (7 if group.perturbation else 0)


@pytest.mark.slow
def test_wandb_has_the_drop(tmp_path):
    run = make_run(tmp_path / "a", specs(20) + specs(5, "camera", 3))
    assert log_folder(run.path, report_of(run), Tracker(run.manifest.config["wandb"], run.path))
    logged = read_wandb(run.path).summary
    assert (logged["SUCCESS"], logged["camera_3/SUCCESS"], logged["camera_3/drop"]) == (
        1,
        0.25,
        0.75,
    )
    assert all(any(name in key for key in logged) for name in ("robustness", "drop_by_level"))
