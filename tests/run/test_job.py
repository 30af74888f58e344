"""Whole runs through the command, with policies and workers that go wrong."""

import json
import signal
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pytest

from galahad.api import lifecycle
from galahad.errors import FatalError
from galahad.experiment.plan import Plan
from galahad.records.run import Run
from galahad.run.execution import Execution
from tests.command import (
    DEMO_CELL,
    DRIFTER,
    SHORT,
    USER_OPTIONS,
    fake,
    fake_run,
    galahad_here,
    launch,
    rows_of,
    tree_bytes,
    wait_for_rows,
)

pytestmark = pytest.mark.slow

FOUR = (*DRIFTER, *SHORT, "task.names=[milk]", "task.trials=4")
PROCESSES = "executor=local"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    fake_run(folder, *FOUR)
    return folder


def tracks(folder):
    return {name: data for name, data in tree_bytes(folder).items() if name.endswith(".npy")}


@pytest.fixture
def flag(tmp_path):
    (tmp_path / "flag").touch()
    return tmp_path / "flag"


def test_the_demo(demo_sweep):
    for job, verdict in (("0", "COMPLETED_B"), ("1", "KEPT_A")):
        folder = demo_sweep / job
        (row,) = rows_of(folder)
        assert (row["verdict"], round(row["separation"], 3)) == (verdict, 0.383)
        assert row["scripted"] is True and row["privileged"] is True
        audit = json.loads((folder / "verify" / f"{row['episode_id']}.json").read_text())
        assert (audit["agrees"], audit["drift"]) == (True, 0)
        actions = np.load(folder / "episodes" / row["episode_id"] / "actions.npy")
        assert (actions.dtype, actions.shape) == (np.float64, (row["n_steps"], 7))
        assert all((folder / name).is_file() for name in ("summary.json", "tally.txt"))


def test_two_workers_give_the_same_bytes_as_one(unbroken, tmp_path):
    fake_run(tmp_path, *FOUR, PROCESSES, "executor.workers=2")
    assert tree_bytes(tmp_path) == tree_bytes(unbroken)
    assert [row["trial"] for row in rows_of(tmp_path)] == [0, 1, 2, 3]


def test_a_numpy_false_is_saved_as_false(unbroken):
    assert all(row["gave_up"] is row["success_new_goal"] is False for row in rows_of(unbroken))


@pytest.mark.parametrize(
    ("trouble", "timeout", "cause"),
    [("segfault_once", 600, "died of SIGSEGV"), ("hang_once", 6, "hung past")],
)
def test_a_lost_worker_costs_one_attempt(unbroken, tmp_path, flag, trouble, timeout, cause):
    folder = tmp_path / "run"
    overrides = (f"policy.trouble={trouble}", f"policy.flag={flag}", "policy.after=1")
    fake_run(
        folder, *FOUR, *overrides, PROCESSES, f"executor.timeout={timeout}", "executor.retries=5"
    )
    attempts = Run(folder).attempts()
    assert sum(attempt.result == "ok" for attempt in attempts) == 4
    assert any(each.result == "worker_lost" and cause in each.cause for each in attempts)
    assert tracks(folder) == tracks(unbroken)


def test_an_episode_that_always_kills_its_worker_ends_as_one_error(tmp_path):
    overrides = (*DRIFTER, *DEMO_CELL, *SHORT, "policy.trouble=die", "executor.retries=1")
    fake_run(tmp_path, *overrides, code=1)
    (row,) = rows_of(tmp_path)
    assert (row["status"], row["verdict"]) == ("error", None)
    assert [attempt.result for attempt in Run(tmp_path).attempts()] == ["worker_lost"] * 2


def test_a_fatal_error_stops_the_run_and_resume_retries_errors_only_when_asked(
    unbroken, tmp_path, flag
):
    folder = tmp_path / "run"
    trouble = ("policy.trouble=fatal", f"policy.flag={flag}", "policy.after=1")
    assert "The server is down." in fake_run(folder, *FOUR, *trouble, code=1)
    assert [row["status"] for row in rows_of(folder)] == ["ok", "error"]
    status = Run(folder).status()
    assert status.state == "incomplete" and "2 of 4 episodes are missing" in status.cause

    flag.unlink()
    galahad_here("resume", folder, code=1)
    assert [row["status"] for row in rows_of(folder)] == ["ok", "error", "ok", "ok"]
    galahad_here("resume", folder, "--retry-errors")
    assert tree_bytes(folder) == tree_bytes(unbroken)


@pytest.mark.parametrize(
    ("sent", "cause"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")]
)
def test_an_interrupt_keeps_what_had_finished_and_records_the_cause(tmp_path, sent, cause):
    hang = ("policy.trouble=hang", "policy.after=2")
    process = launch(*fake(*FOUR, PROCESSES, *hang), f"hydra.run.dir={tmp_path}")
    wait_for_rows(process, tmp_path, 2)
    assert "Another process is writing" in galahad_here("resume", tmp_path, code=2)
    process.send_signal(sent)
    assert process.wait(300) == 130
    assert len(Run(tmp_path).rows()) == 2 and cause in Run(tmp_path).status().cause
    assert (tmp_path / "tally.txt").is_file()


@pytest.mark.parametrize("where", ["episodes", "the audit after an error", "before a bad report"])
def test_a_resumed_sweep_starts_no_job_after_sigterm(tmp_path, where):
    def terminate(*_):
        signal.raise_signal(signal.SIGTERM)

    sweep = ("-m", *fake(*DRIFTER, *SHORT, "task.names=[milk]", "seed=0,1"))
    with mock.patch.object(Execution, "run", terminate):
        galahad_here(*sweep, f"hydra.sweep.dir={tmp_path}", code=130)
    with ExitStack() as patches:
        play = FatalError("The server is down.") if "audit" in where else terminate
        patches.enter_context(mock.patch.object(Execution, "run", side_effect=play))
        patches.enter_context(mock.patch("galahad.run.job.audit_run", terminate))
        if "report" in where:
            patches.enter_context(mock.patch.object(lifecycle, "conclude_run", side_effect=OSError))
        galahad_here("resume", tmp_path, code=130)
    assert "SIGTERM" in Run(tmp_path / "0").status().cause
    assert not (tmp_path / "1" / "manifest.json").exists()


def test_a_passed_deadline_is_recorded(tmp_path):
    fake_run(tmp_path, *FOUR, PROCESSES, "policy.trouble=hang", "deadline=0.01", code=1)
    assert "The deadline passed" in Run(tmp_path).status().cause


def test_a_folder_that_holds_a_run_is_left_as_it_is(unbroken):
    before = tree_bytes(unbroken)
    assert "already holds a run" in fake_run(unbroken, "policy=idle", code=2)
    assert tree_bytes(unbroken) == before and Run(unbroken).status().exit_code == 0


def test_a_late_switch_is_refused_but_a_stored_one_resumes_and_reproduces(tmp_path):
    late, folder = (*FOUR, "swap.step=30"), tmp_path / "run"
    assert "env.max_steps=60" in fake_run(folder, *late, code=2)
    assert not folder.exists()
    with mock.patch.object(Plan, "check_switches"):  # As in 0.2.0.
        fake_run(folder, *late)
    galahad_here("pin", folder, "--out", tmp_path / "pin.yaml")
    trusted = ("executor=inline", "--trust", "--config-dir", USER_OPTIONS)
    assert "4 of 4 episodes came" in galahad_here("reproduce", "pin.yaml", *trusted, cwd=tmp_path)
    before = tree_bytes(folder)
    (folder / "episodes.jsonl").write_text("")
    galahad_here("resume", folder)
    assert tree_bytes(folder) == before
