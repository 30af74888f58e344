"""Real W&B runs, offline, read back. Online runs are aimed at a closed loopback port."""

import os
import socket
import subprocess
import sys
from unittest import mock

import pytest
import yaml

from galahad import import_episodes
from galahad.api.conclude import conclude_run
from galahad.cli.main import dispatch
from galahad.errors import InputError
from galahad.records.run import Sweep, SweepJob
from galahad.records.schema import Launch, Status
from galahad.records.writer import as_lines
from galahad.tracking import wandb_runs
from galahad.tracking.upload import job_subject, sweep_subject
from tests.command import environment, galahad
from tests.reporting.folders import HOSTILE, episodes, in_turn, make_run
from tests.tracking.wandb_reader import read_wandb

pytestmark = pytest.mark.slow

LOW_LIMITS = "import wandb; wandb.Table.MAX_ROWS = wandb.Table.MAX_ARTIFACT_ROWS = 50"
"""As if a run had outgrown W&B's limits."""
TRAINING = """
import os, pathlib, sys, wandb
from galahad.api.products import log

def children():
    lists = pathlib.Path("/proc/self/task").glob("*/children")
    return sorted(child for each in lists for child in each.read_text().split())

settings = wandb.Settings(x_disable_stats=True, x_disable_meta=True, x_disable_machine_info=True)
mine = wandb.init(mode="offline", settings=settings)
mine.log({"before": 1})
os.environ.update(WANDB_SWEEP_ID="theirs", WANDB_RUN_GROUP="theirs", WANDB_MODE="disabled")
before = dict(os.environ), children()
assert log(pathlib.Path(sys.argv[1]), {"wandb": "offline"})
assert (dict(os.environ), children()) == before and wandb.run is mine
mine.log({"after": 2})
mine.finish()
"""


def test_a_sweep_is_one_run_a_job_and_a_comparison(demo_sweep):
    obedient, stubborn, both = (read_wandb(demo_sweep / name) for name in ("0", "1", "."))
    runs = [obedient, stubborn, both]
    names = [run.info["display_name"] for run in runs]
    assert names == ["policy=obedient", "policy=stubborn", "comparison"]
    assert len({run.info["run_id"] for run in runs}) == 3
    assert len({run.info["run_group"] for run in runs}) == 1
    assert [run.exit_code for run in runs] == [0, 0, 0]

    assert (stubborn.config["choices"]["policy"], stubborn.config["swap"]["step"]) == (
        "stubborn",
        12,
    )
    assert (obedient.summary["COMPLETED_B"], stubborn.summary["COMPLETED_B"]) == (1, 0)
    assert stubborn.info["tags"] == ["scripted", "privileged"]
    (row,) = stubborn.table()
    assert row["success_new_goal"] is False
    assert stubborn.media["plots/distance_over_time._type"] == "image-file"
    records = stubborn.artifacts["records"]
    assert {"manifest.json", f"episodes/{row['episode_id']}/actions.npy"} <= records.keys()
    assert yaml.safe_load(stubborn.artifacts["pin"]["pin.yaml"].read_text())["n_episodes"] == 1
    assert all(path.is_relative_to(demo_sweep / "1") for path in records.values())

    assert both.table("tables/pairs")[0]["only first"] == 1
    assert both.summary["obedient/COMPLETED_B"] == 1
    gap = "difference/obedient vs stubborn"
    assert [both.summary[gap + end] for end in ("", "_p_by_scene", "_p_by_task")] == [1, 1, 1]


def test_logging_again_gives_one_run_with_each_episode_once(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(LOW_LIMITS)
    killed = Status(state="incomplete", cause="Interrupted.", exit_code=130)
    specs = in_turn(
        ("COMPLETED_B", 150), ("KEPT_A", 99, {"note": HOSTILE}), ("error", 1, {"note": 3})
    )
    run = make_run(tmp_path / "run", specs, traces=True, status=killed)
    rows = run.rows()
    (run.path / "episodes.jsonl").write_text(as_lines(rows[:100]))
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        conclude_run(run, page=False)
    assert not (run.path / "report.html").exists()
    before = read_wandb(run.path)
    assert (before.exit_code, before.summary["ok"], before.summary["missing"]) == (130, 100, 150)
    assert len(before.table()) == 250

    (run.path / "episodes.jsonl").write_text(as_lines(rows))
    (run.path / "status.json").write_text(Status(state="incomplete", exit_code=1).model_dump_json())
    (run.path / "clips").mkdir()
    (run.path / f"clips/{rows[0].episode_id}.mp4").write_bytes(b"a clip")
    (run.path / "verifier/blind").mkdir(parents=True)
    (run.path / "verifier/blind/judged.json").write_text("{}")
    home = tmp_path / "home"
    home.mkdir()
    folders = ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "WANDB_DIR")
    elsewhere = dict.fromkeys(folders, str(home)) | {"MPLCONFIGDIR": str(tmp_path / "fonts")}
    galahad("log", run.path, "wandb.project=paper", cwd=home, env=elsewhere)
    assert not [path for path in home.rglob("*") if "wandb" in str(path.relative_to(home))]

    after = read_wandb(run.path)
    assert (after.info["run_id"], after.info["project"]) == (before.info["run_id"], "paper")
    assert [row["episode_id"] for row in after.table()] == [row.episode_id for row in rows]
    assert after.table()[200]["note"] == HOSTILE
    assert (after.exit_code, after.summary["COMPLETED_B"]) == (1, 150 / 249)
    assert [path.read_bytes() for path in after.folder.rglob("*.mp4")] == [b"a clip"]
    assert "verifier/blind/judged.json" in after.artifacts["records"]
    needed = {path for files in after.artifacts.values() for path in files.values()}
    assert all(path.exists() for path in needed)
    assert not before.artifacts["pin"]["pin.yaml"].exists()


def test_the_callers_open_run_neither_gets_our_log_nor_steers_it(tmp_path):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 1))
    theirs = environment(
        **dict.fromkeys(("WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"), str(tmp_path)),
        **dict.fromkeys(("WANDB_RUN_ID", "WANDB_TAGS", "WANDB_PROJECT"), "theirs"),
        WANDB_ENTITY="the-lab",
        WANDB_ERROR_REPORTING="false",
        WANDB_DOCKER="",
    )
    subprocess.run([sys.executable, "-c", TRAINING, run.path], env=theirs, cwd=tmp_path, check=True)

    callers, ours = read_wandb(tmp_path), read_wandb(run.path)
    assert {key for key in callers.media if not key.startswith("_")} == {"before", "after"}
    assert (callers.info["run_id"], callers.exit_code, callers.artifacts) == ("theirs", 0, {})
    assert "theirs" not in str(ours.info) and ours.info["entity"] == "the-lab"
    assert len(ours.table()) == 1


def test_a_killed_job_and_its_sweep_never_show_as_finished(tmp_path):
    make_run(tmp_path / "0", episodes("KEPT_A", 1))
    killed = make_run(tmp_path / "1", episodes("missing", 1), status=Status(state="running"))
    assert job_subject(killed, None).exit_code == 1
    for folders, exit_code in [("0", 0), ("01", 1), ("02", 1)]:  # Job 2 never started.
        jobs = [SweepJob(folder=folder, config={}, launch=Launch()) for folder in folders]
        assert sweep_subject(tmp_path, Sweep(sweep_id="s", jobs=jobs), None).exit_code == exit_code


@pytest.mark.parametrize("key", ["0" * 40, ""], ids=["outage", "no login"])
def test_a_failure_is_reported_and_loses_nothing(tmp_path, monkeypatch, capsys, key):
    online = {"wandb": {"mode": "online", "timeout": 2}}
    run = make_run(tmp_path / "run", episodes("KEPT_A", 1), config=online, traces=True)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # Bound and never listening, so it refuses.
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        monkeypatch.setenv("WANDB_API_KEY", key)
        monkeypatch.setenv("NETRC", str(tmp_path / "no-netrc"))
        conclude_run(run)
    printed = capsys.readouterr()
    assert "mine: 1 kept to the first instruction" in printed.out
    assert "Logging to W&B failed" in printed.err
    assert f"galahad log {run.path}" in printed.err
    assert dispatch(["log", str(run.path), "wandb=offline", "wandb.timeout=120"]) == 0
    assert len(read_wandb(run.path).table()) == 1


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("wandb=onlin", "Did you mean online"),
        ("wandb.projet=x", "Did you mean wandb.project"),
        ("wandb.timeout=-1", "greater than 0"),
        ("policy=idle", "not a W&B setting"),
        ("online", "not an override"),
    ],
)
def test_log_refuses_a_bad_override(tmp_path, override, cause):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 1))
    with pytest.raises(InputError, match=cause):
        dispatch(["log", str(run.path), override])


@pytest.mark.slow
def test_the_jobs_of_a_sweep_share_a_child_and_nothing_else(tmp_path, monkeypatch):
    starts = mock.Mock(wraps=wandb_runs.LocalWorker)
    monkeypatch.setattr(wandb_runs, "LocalWorker", starts)
    rows = ["suite,task,trial,success,policy", "libero_goal,0,0,1,a", "libero_goal,0,0,0,b"]
    (tmp_path / "table.csv").write_text("\n".join(rows))
    import_episodes(tmp_path / "table.csv", out := tmp_path / "out", ["wandb=offline"])
    assert starts.call_count == 1
    for folder, arms in ((out / "0", ["a"]), (out / "1", ["b"]), (out, ["a", "b"])):
        assert [row["arm"] for row in read_wandb(folder).table()] == arms
        assert any((folder / "wandb/data/artifacts/staging").iterdir())
