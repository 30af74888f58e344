"""Runs that stop early, in the fake world, with a scripted policy of a given rate."""

import json
import shutil

import pytest

from galahad.analysis import sequential
from galahad.analysis.results import load_results
from galahad.analysis.summary import Summary
from galahad.records.run import Run
from tests.command import USER_OPTIONS, fake, fake_run, galahad_here, rows_of, tree_bytes

pytestmark = pytest.mark.slow
PLAN = ("policy=coin", "swap=none", "task.names=[milk,butter]", "env.settle_steps=0")
WEAK = (*PLAN, "policy.rate=0.1", "task.trials=20")


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def compared(*folders):
    (comparison,) = Summary(load_results(folders)).comparisons
    return comparison


@pytest.fixture(scope="module")
def strong(tmp_path_factory):
    folder = tmp_path_factory.mktemp("until") / "strong"
    fake_run(folder, *PLAN, "policy.rate=0.9", "task.trials=20")
    return folder


@pytest.fixture(scope="module")
def weak(strong):
    folder = strong.with_name("weak")
    fake_run(folder, *WEAK, f"until.differs_from={strong}")
    return folder


def test_it_stops_at_the_first_round_that_a_report_calls_established(strong, weak):
    until, comparison = summary(weak)["until"], compared(strong, weak)
    assert until["reason"] == "differs_from" and until["scenes"] == len(rows_of(weak)) < 40
    assert Run(weak).status().state == "complete" and summary(weak)["missing"] == 0
    pairs = sorted(comparison.completions, key=lambda pair: pair[0][2])
    assert comparison.is_established and comparison.p == pytest.approx(sequential.anytime_p(pairs))
    assert sequential.anytime_p(pairs[:-2]) >= 0.05
    assert comparison.p_by_task is None
    rate = summary(weak)["arms"][0]["rates"]["SUCCESS"]
    outcomes = [(row["episode_id"], row["verdict"] == "SUCCESS") for row in rows_of(weak)]
    assert rate["wilson"] is None
    assert rate["clustered"] == pytest.approx(sequential.anytime_interval(outcomes))
    tables = {each.name for each in Summary(load_results([strong, weak])).tables}
    assert "pairs" in tables and "unpaired" not in tables


def test_workers_and_a_kill_change_nothing(strong, weak, tmp_path):
    other = shutil.copytree(strong, tmp_path / "other")
    fake_run(tmp_path / "wide", *WEAK, f"until.differs_from={other}", "executor.workers=4")
    assert tree_bytes(tmp_path / "wide") == tree_bytes(weak)

    killed = tmp_path / "killed"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("galahad.api.until.Watch.add", lambda self, rows: False)
        fake_run(killed, *WEAK, f"until.differs_from={other}")
    lines = (killed / "episodes.jsonl").read_text().splitlines(keepends=True)
    (killed / "episodes.jsonl").write_text("".join(lines[3:]))  # Late rounds, and not the first.
    (killed / "status.json").write_text('{"state": "running"}')
    shutil.rmtree(other)
    galahad_here("resume", killed)
    assert tree_bytes(killed) == tree_bytes(weak)
    assert summary(killed)["until"] == summary(weak)["until"]


def test_a_pin_needs_no_other_run(strong, weak, tmp_path):
    galahad_here("pin", weak, "--out", tmp_path / "pin.yaml")
    assert str(strong) not in (tmp_path / "pin.yaml").read_text()
    given = ("--trust", "--config-dir", USER_OPTIONS, "executor=inline")
    galahad_here("reproduce", tmp_path / "pin.yaml", *given, "--out", tmp_path / "again")
    assert tree_bytes(tmp_path / "again") == tree_bytes(weak)
    assert summary(tmp_path / "again")["until"] == summary(weak)["until"]


def test_errors_go_against_the_difference(strong, tmp_path):
    fake_run(tmp_path, *WEAK, "policy.broken=0.55", f"until.differs_from={strong}", code=1)
    comparison = compared(strong, tmp_path)
    assert summary(tmp_path)["until"] == {"reason": "exhausted", "scenes": 40}
    assert comparison.is_significant and not comparison.is_established


def test_a_width_is_met_by_the_interval_that_is_shown(tmp_path):
    fake_run(tmp_path / "run", *WEAK, "until.width=0.35")
    found = summary(tmp_path / "run")
    low, high = found["arms"][0]["rates"]["SUCCESS"]["clustered"]
    rows = sorted(rows_of(tmp_path / "run"), key=lambda row: row["trial"])
    outcomes = [(row["episode_id"], row["verdict"] == "SUCCESS") for row in rows]
    assert found["until"] == {"reason": "width", "scenes": len(rows)}
    assert (low, high) == pytest.approx(sequential.width_interval(outcomes))
    assert high - low <= 0.35 and not sequential.reason_to_stop(outcomes[:-2], 0.35, None)

    damaged = shutil.copytree(tmp_path / "run", tmp_path / "damaged")
    next(damaged.glob("episodes/*/traj.npz")).write_bytes(b"PK")
    galahad_here("resume", damaged)
    assert tree_bytes(damaged) == tree_bytes(tmp_path / "run")
    assert Run(damaged).manifest.until == Run(tmp_path / "run").manifest.until


def test_two_jobs_take_turns_and_stop_together(weak, tmp_path):
    jobs = (*PLAN, "policy.rate=0.9,0.1", "task.trials=2", "until.differs_from=other_job")
    galahad_here("-m", *fake(*jobs), f"hydra.sweep.dir={tmp_path}")
    assert summary(tmp_path)["until"] == {"reason": "exhausted", "scenes": 4}
    galahad_here("resume", tmp_path, "task.trials=all")
    assert summary(tmp_path)["until"] == summary(weak)["until"]
    assert compared(tmp_path).is_established and compared(tmp_path).is_fully_matched
    played = sum(len(Run(tmp_path / job).attempts()) for job in "01")
    assert played <= 3 * summary(weak)["until"]["scenes"] + 20


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["task.trials=21"], "no outcome for 2 of"),
        (["seed=1"], "share no scene, seed and goal"),
        (["thresholds.near=0.1"], "thresholds.near"),
        (["policy.rate=0.9"], "this run's policy and settings"),
        (["swap=at_steps", "swap.steps=[2,4]", "until.differs_from=null"], "one rate"),
        (["until.differs_from=other_job"], "a sweep of two jobs"),
        (["until.differs_from=nowhere"], "not a folder"),
        (["until.width=10"], "until.width"),
    ],
)
def test_what_can_never_be_settled_is_refused(strong, tmp_path, overrides, cause):
    given = (*WEAK, "until.width=0.1", f"until.differs_from={strong}", *overrides)
    last = {each.partition("=")[0]: each for each in given}.values()
    assert cause in " ".join(fake_run(tmp_path / "run", *last, code=2).split())
    assert not (tmp_path / "run").exists()


def test_a_plan_takes_the_rate_and_the_speed_of_an_earlier_run(strong):
    arguments = ("task.trials=all", "--detect", "0.2", "--like", strong)
    found = json.loads(galahad_here("plan", *arguments, "--json"))["detect"]
    rate = summary(strong)["arms"][0]["rates"]["SUCCESS"]["rate"]
    assert found["rates"] == pytest.approx([rate, rate - 0.2]) and found["planned"] == 500
    assert found["seconds_per_scene"] > 0 and found["fixed"] < found["until_most"]
    assert f"{found['fixed']:,}" in galahad_here("plan", *arguments)
    assert "0.1 for 10 points" in galahad_here("plan", "--detect", "10", code=2)


def test_a_grown_run_equals_the_larger_one(strong, weak, tmp_path):
    fake_run(tmp_path, *PLAN, "policy.rate=0.1", "task.trials=3", f"until.differs_from={strong}")
    assert summary(tmp_path)["until"] == {"reason": "exhausted", "scenes": 6}
    for trials in (15, 20):  # It is settled within the first.
        galahad_here("resume", tmp_path, f"task.trials={trials}")
        assert tree_bytes(tmp_path) == tree_bytes(weak)
    assert Run(tmp_path).manifest.until == Run(weak).manifest.until
    assert "no outcome" in galahad_here("resume", tmp_path, "task.trials=21", code=2)
    assert Run(tmp_path).status().state == "complete"


SUITES = ("policy=coin", "swap=none", "task.suite=[libero_object,libero_goal]")
SUITES += ("env.settle_steps=0", "task.trials=3")


def test_several_suites_stop_on_their_average(tmp_path):
    strong, weak = tmp_path / "strong", tmp_path / "weak"
    printed = fake_run(strong, *SUITES, "policy.rate=1", "until.width=0.4")
    found = Summary(load_results([strong]))
    outcomes = [(row["episode_id"], row["verdict"] == "SUCCESS") for row in rows_of(strong)]
    low, high = found.metrics["Average_low"], found.metrics["Average_high"]
    assert summary(strong)["until"] == {"reason": "width", "scenes": 40}
    assert (low, high) == pytest.approx(sequential.width_interval(outcomes))
    assert f"{100 * high:.1f}" in printed

    fake_run(weak, *SUITES[:-1], "task.trials=2", "policy.rate=0", f"until.differs_from={strong}")
    assert summary(weak)["until"]["reason"] == "differs_from"
    (said,) = Summary(load_results([strong, weak])).method_tables[0].differences
    assert "an established difference" in said
    for group in found.groups:
        own = [(row.scene, row.verdict == "SUCCESS") for row in group.rows]
        rate = group.success_rate
        assert (rate.low, rate.high) == pytest.approx(sequential.anytime_interval(own))


def test_a_small_suite_weighs_as_much_as_a_large_one():
    small = [(("small", n), True, False) for n in range(50)]
    large = [(("large", n), False, n % 4 == 0) for n in range(200)]
    assert sequential.anytime_difference(small + large).value == 0
    assert sequential.anytime_difference(small + large, by_suite=True).value == 0.375
    assert sequential.reason_to_stop([], None, small + large, by_suite=True) == "differs_from"
    low, high = sequential.width_interval([each[:2] for each in small + large], by_suite=True)
    assert low < 0.5 < high and low + high == pytest.approx(1)


def test_a_batch_changes_nothing_in_a_sample_and_a_resume_takes_no_rule(strong, tmp_path):
    keys = (*WEAK, "sample=31", "until.width=0.4")
    fake_run(tmp_path / "one", *keys)
    fake_run(tmp_path / "batch", *keys, "executor=local", "executor.batch=3")
    assert summary(tmp_path / "one")["until"]["reason"] == "width"
    assert tree_bytes(tmp_path / "batch") == tree_bytes(tmp_path / "one")
    fake_run(tmp_path / "grown", *WEAK, "sample=5", "until.width=0.4")
    galahad_here("resume", tmp_path / "grown", "sample=31")
    assert tree_bytes(tmp_path / "grown") == tree_bytes(tmp_path / "one")

    before = tree_bytes(strong)
    galahad_here("resume", strong, "until.width=0.9", code=2)
    assert tree_bytes(strong) == before


def test_a_stopped_run_is_pooled_with_no_other(weak, tmp_path):
    fake_run(tmp_path, *PLAN, "policy.rate=0.1", "task.trials=[20,21]")
    groups = Summary(load_results([weak, tmp_path])).groups
    sizes = {group.is_sequential: group.success_rate.n for group in groups}
    assert sizes == {True: len(rows_of(weak)), False: 4}


def test_two_jobs_of_the_benchmark_differ_on_average_before_any_suite_does(tmp_path):
    jobs = ("policy=coin", "policy.rate=1,0", "experiment=benchmark", "env.settle_steps=0")
    galahad_here("-m", *fake(*jobs, "until.differs_from=other_job"), f"hydra.sweep.dir={tmp_path}")
    assert summary(tmp_path)["until"] == {"reason": "differs_from", "scenes": 40}
    average, suites = Summary(load_results([tmp_path])).differences
    assert "an established difference" in average and "any one suite" in suites
