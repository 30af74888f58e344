"""The curve against `train_step`, and W&B's copy of it, against counts that are known."""

from statistics import fmean, stdev

import numpy as np
import pytest

from galahad.analysis.results import load_results
from galahad.api.conclude import log_folder
from galahad.api.reports import make_report
from galahad.records.run import Sweep, SweepJob, write_sweep
from galahad.records.schema import Launch
from galahad.tracking.wandb_runs import Tracker
from tests.reporting.folders import in_turn, make_run, report_of, table_of
from tests.tracking.wandb_reader import read_wandb

FOLLOWED = {
    ("ours", 5000): (2, 4, 3),
    ("ours", 20000): (8, 10, 9),
    ("ours", 100000): (9, 10, 10),
    ("base", 5000): (1, 3, 2),
    ("base", 20000): (5,),
    ("base", 100000): (4, 7, 5),
}
"""Of ten episodes, for each training seed."""


def checkpoint(folder, method, step, seed, *outcomes, **config):
    config |= {"method": method, "train_step": step, "policy": {"path": f"{method}/{seed}/{step}"}}
    return make_run(folder / f"{method}-{seed}-{step}", in_turn(*outcomes), config=config)


def checkpoints(folder):
    return [
        checkpoint(folder, method, step, seed, ("COMPLETED_B", k), ("KEPT_A", 10 - k))
        for (method, step), counts in FOLLOWED.items()
        for seed, k in enumerate(counts)
    ]


def test_the_table_and_the_plot_have_each_steps_own_seeds(tmp_path):
    report = report_of(*checkpoints(tmp_path))
    rows = {(row["method"], row["train step"]): row for row in table_of(report, "by_train_step")}
    assert rows.keys() == FOLLOWED.keys()
    for key, counts in FOLLOWED.items():
        sd = stdev(counts) / 10 if counts[1:] else None
        found = [rows[key][name] for name in ("seeds", "mean", "SD")]
        assert found == pytest.approx([len(counts), fmean(counts) / 10, sd])
    (plot,) = [each for each in report.plots if each.name == "completion_by_train_step"]
    drawn = [e.get_xydata() for e in plot.figure.axes[0].lines if e.get_linestyle() == "-"]
    base, ours = [(5e3, 20), (2e4, 50), (1e5, 160 / 3)], [(5e3, 30), (2e4, 90), (1e5, 290 / 3)]
    assert np.allclose(drawn, [base, ours])


def test_what_is_left_out_and_other_scenes_are_shown(tmp_path):
    report = report_of(
        checkpoint(tmp_path, "ours", 0, 0, ("COMPLETED_B", 1), ("KEPT_A", 1), ("error", 2)),
        checkpoint(tmp_path, "ours", 0, 1, ("missing", 4)),
        checkpoint(tmp_path, "ours", 10, 0, ("KEPT_A", 3)),
    )
    first, second = table_of(report, "by_train_step")
    names = ("seeds", "mean", "mean if all failed", "error", "missing")
    assert [first[name] for name in names] == [1, 0.5, 0.125, 2, 4]
    assert (second["mean"], second["mean if all failed"]) == (0, None)
    assert "same scenes" in report.plots[0].caption


def test_one_step_is_no_curve(tmp_path):
    runs = [checkpoint(tmp_path, "ours", 10, seed, ("KEPT_A", 1)) for seed in (0, 1)]
    assert report_of(*runs).training_curves == []


@pytest.mark.slow
def test_the_comparison_in_wandb_has_the_curve_and_the_differences(tmp_path):
    runs = checkpoints(tmp_path)
    jobs = [SweepJob(folder=run.path.name, config={}, launch=Launch()) for run in runs]
    write_sweep(tmp_path, Sweep(sweep_id="s", jobs=jobs))
    report = make_report(load_results([tmp_path]))
    assert log_folder(tmp_path, report, Tracker(runs[0].manifest.config["wandb"], tmp_path))
    logged = read_wandb(tmp_path)
    curve = logged.series("train_step", "by_train_step/ours, switch at step 12")
    assert np.allclose(curve, [(5e3, 0.3), (2e4, 0.9), (1e5, 29 / 30)])
    assert logged.axes["by_train_step/*"] == "train_step"
    (table,) = report.method_tables
    (last,) = [each for each in table.comparisons if each.first.train_step == 100000]
    name = f"difference/{last.first.name} vs {last.second.name}, {table.name}, Object"
    assert logged.summary[name] == pytest.approx(-13 / 30)
    assert logged.summary[f"{name}_p_by_seed"] == pytest.approx(last.p)
