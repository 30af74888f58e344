"""What W&B gets while a job runs, on a resume, under an agent, and after a run was deleted."""

import json
from contextlib import closing
from unittest import mock

import pytest

from galahad.api.conclude import conclude_run
from galahad.api.products import log
from galahad.api.results import load
from galahad.records.writer import as_lines
from galahad.tracking import wandb_runs
from galahad.tracking.agent import AgentRun
from galahad.tracking.wandb_runs import Tracker
from tests.command import SHORT, fake, galahad_here
from tests.reporting.folders import episodes, in_turn, make_run
from tests.tracking.wandb_reader import read_wandb
from tests.tracking.wandb_server import mock_wandb

CHECKPOINT = {"method": "ours", "train_step": 2000}


@pytest.fixture
def server(monkeypatch, tmp_path):
    with mock_wandb(monkeypatch, tmp_path) as server:
        yield server


def series(run, x, y):
    return [(row[x], row[y]) for row in run["history"] if y in row]


@pytest.mark.long  # W&B sends what it has every 15 s.
def test_progress_is_live_and_neither_a_resume_nor_a_log_repeats_it(tmp_path, server):
    specs = in_turn(("COMPLETED_B", 1), ("KEPT_A", 3))
    config = CHECKPOINT | {"wandb": {"mode": "online", "timeout": 20}}
    run = make_run(tmp_path / "run", specs, config=config, run_id="abc")
    rows = run.rows()
    (run.path / "episodes.jsonl").write_text(as_lines(rows[:2]))
    with closing(Tracker(run.manifest.config["wandb"], run.path)) as killed:
        killed.note_progress()
        assert server.got_history.wait(120)

    (run.path / "episodes.jsonl").write_text(as_lines(rows[:3]))
    resumed = Tracker(run.manifest.config["wandb"], run.path)
    resumed.note_progress()
    conclude_run(run, False, resumed)
    assert json.loads(server.runs["abc"]["summary"])["missing"] == 1
    assert series(server.runs["abc"], "train_step", "COMPLETED_B") == []

    (run.path / "episodes.jsonl").write_text(as_lines(rows))
    assert log(run.path) and log(run.path)
    (logged,) = server.runs.values()
    running = series(logged, "progress/episodes", "progress/COMPLETED_B")
    assert running == [(1, 1), (2, 1 / 2), (3, 1 / 3), (4, 1 / 4)]
    assert series(logged, "train_step", "COMPLETED_B") == [(2000, 0.25)]
    assert series(logged, "switch_step", "by_switch_step/COMPLETED_B") == [(12, 0.25)]
    assert (json.loads(logged["summary"])["COMPLETED_B"], logged["groupName"]) == (0.25, "ours")


@pytest.mark.long
def test_a_grown_run_ends_on_the_rate_of_all_its_episodes(tmp_path, server):
    keys = ("policy=coin", "swap=none", "task.names=[milk,butter]", "env.settle_steps=0")
    galahad_here(*fake(*keys, "train_step=5", "wandb=online", f"hydra.run.dir={tmp_path / 'run'}"))
    galahad_here("resume", tmp_path / "run", "task.trials=5", "same_weights=true")
    (logged,) = server.runs.values()
    summary, metrics = json.loads(logged["summary"]), load(tmp_path / "run").metrics
    assert (summary["n"], summary["SUCCESS"]) == (10, metrics["SUCCESS"])
    assert series(logged, "progress/episodes", "progress/SUCCESS")[-1] == (10, metrics["SUCCESS"])
    assert series(logged, "train_step", "SUCCESS")[1:] == [(5, metrics["SUCCESS"])]
    assert json.loads(logged["config"])["task"]["value"]["trials"] == 5


@pytest.mark.slow
def test_a_deleted_run_is_logged_whole_under_the_next_id(tmp_path, server):
    run = make_run(tmp_path / "run", episodes("COMPLETED_B", 1), config=CHECKPOINT, run_id="abc")
    server.deleted = {"abc"}
    assert log(run.path, ["wandb=online"])
    assert list(server.runs) == ["abc-2"]
    assert series(server.runs["abc-2"], "train_step", "COMPLETED_B") == [(2000, 1)]


@pytest.fixture
def agent(monkeypatch, tmp_path):
    """The environment that `wandb agent` gives its command."""
    file = tmp_path / "config-given.yaml"
    file.write_text("wandb_version: 1\n\nswap.step:\n  value: 5\n")
    given = {"SWEEP_ID": "search", "RUN_ID": "given", "PROJECT": "theirs", "SWEEP_PARAM_PATH": file}
    for name, value in given.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    monkeypatch.delenv("WANDB_SERVICE", raising=False)


@pytest.mark.slow
def test_a_job_under_an_agent_is_the_sweeps_run_and_stays_so(tmp_path, agent, monkeypatch):
    starts = mock.Mock(wraps=wandb_runs.LocalWorker)
    monkeypatch.setattr(wandb_runs, "LocalWorker", starts)
    folder = tmp_path / "run"
    job = ("policy=idle", "task.names=[milk]", "task.trials=3", "swap.to=orange_juice_1")
    names = ("method=ours", "train_step=2000", "swap.step=5", "wandb=offline", "audit=none")
    printed = galahad_here(*fake(*SHORT, *job, *names, "latency.ms=60"), f"hydra.run.dir={folder}")
    assert "wandb=online" in printed and starts.call_count == 1
    live = read_wandb(folder)
    identity = [live.info[key] for key in ("run_id", "sweep_id", "project", "run_group")]
    assert identity == ["given", "search", "theirs", "ours"]
    flat = [live.config[key] for key in ("swap.step", "switch_step", "suite", "policy_name")]
    assert flat == [5, 5, "libero_object", "idle"] and live.config["latency_steps"] == 2
    assert live.series("progress/episodes", "progress/COMPLETED_B") == [(1, 0), (2, 0), (3, 0)]
    assert live.series("train_step", "COMPLETED_B") == [(2000, 0)]
    assert live.axes["COMPLETED_B"] == "train_step"
    assert live.axes["by_switch_step/*"] == "switch_step"

    monkeypatch.delenv("WANDB_SWEEP_ID")
    assert log(folder)
    again = read_wandb(folder)
    assert (again.info["run_id"], len(again.history)) == ("given", len(live.history))


def test_the_agents_run_is_left_to_a_script_that_uses_wandb(agent, monkeypatch):
    assert AgentRun.from_environment().parameters == {"swap.step": 5}
    monkeypatch.setenv("WANDB_SERVICE", "set by the script's wandb.init")
    assert AgentRun.from_environment() is None
