"""submitit's own signal handler, in this process. test_slurm.py has the real scheduler."""

import contextlib
import functools
import importlib
import shutil
import signal
import sys

import numpy as np
import pytest
from submitit.core.job_environment import JobEnvironment
from submitit.core.utils import DelayedSubmission, UncompletedJobError
from submitit.helpers import Checkpointable
from submitit.local.local import LOCAL_REQUEUE_RETURN_CODE, LocalJobEnvironment

import galahad
from galahad.api.launchers import run_in_sweep
from galahad.errors import InputError
from galahad.records.run import Run, job_status, read_sweep
from galahad.records.writer import RunWriter, sole_writer
from galahad.run import job
from galahad.workers.local import LocalExecutor
from tests.command import DRIFTER, FAKE, SHORT, USER_OPTIONS, fake, galahad_here, tree_bytes

SIGNALS = (signal.SIGTERM, signal.SIGCONT, signal.SIGUSR2)
JOB = (*DRIFTER, *SHORT, "task.names=[milk]", "task.trials=4")


class Requeueable(Checkpointable):
    def __call__(self):
        pass


@pytest.fixture
def submitit_job(tmp_path, monkeypatch):
    """Gives a context in which this process is one start of a submitit job."""
    monkeypatch.setenv("SUBMITIT_EXECUTOR", "local")
    monkeypatch.setenv("SUBMITIT_FOLDER", str(tmp_path))
    monkeypatch.setenv("SUBMITIT_LOCAL_JOB_ID", "1")

    @contextlib.contextmanager
    def started(timeouts_left=3):
        before = [signal.getsignal(each) for each in SIGNALS]
        submission, environment = DelayedSubmission(Requeueable()), JobEnvironment()
        submission.set_timeout(1, timeouts_left)
        environment._handle_signals(environment.paths, submission)
        try:
            yield
        finally:
            for number, handler in zip(SIGNALS, before, strict=True):
                signal.signal(number, handler)

    return started


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    galahad_here("-m", *fake(*JOB), f"hydra.sweep.dir={folder}")
    return folder


@pytest.fixture
def queued(unbroken, tmp_path):
    """The same sweep, before its job has started."""
    (tmp_path / "sweep").mkdir()
    shutil.copy(unbroken / "sweep.json", tmp_path / "sweep")
    return tmp_path / "sweep"


@contextlib.contextmanager
def signalled_after(owner, name, *numbers):
    original = getattr(owner, name)

    def then_signal(*arguments):
        original(*arguments)
        for number in numbers:
            signal.raise_signal(number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, then_signal)
        yield


def preempt(submitit_job, sweep, owner=RunWriter, name="save"):
    warned = signalled_after(owner, name, signal.SIGTERM, signal.SIGUSR2)
    with submitit_job(), warned, pytest.raises(SystemExit) as ended:
        run_in_sweep(sweep, 0)
    assert ended.value.code == LOCAL_REQUEUE_RETURN_CODE
    status = job_status(sweep, read_sweep(sweep).jobs[0])
    assert (status.state, status.stopped_by) == ("incomplete", "scheduler")


@pytest.mark.slow
def test_a_job_that_is_preempted_ends_with_the_same_bytes(submitit_job, queued, unbroken):
    preempt(submitit_job, queued, job, "plan_of")  # Before it has a manifest.
    for rows in (1, 2):
        preempt(submitit_job, queued)
        assert len(Run(queued / "0").rows()) == rows
    with submitit_job():
        handlers = [signal.getsignal(each) for each in SIGNALS]
        run_in_sweep(queued, 0)
        assert [signal.getsignal(each) for each in SIGNALS] == handlers
    assert Run(queued / "0").status().state == "complete"
    assert tree_bytes(queued / "0") == tree_bytes(unbroken / "0")


@pytest.mark.slow
def test_a_job_resumes_no_run_but_its_own(submitit_job, queued, capsys):
    preempt(submitit_job, queued)
    before, plan = tree_bytes(queued / "0"), queued / "sweep.json"
    first_id = read_sweep(queued).sweep_id
    plan.write_text(plan.read_text().replace(first_id, "another"))
    with pytest.raises(InputError, match="now holds another sweep"):
        run_in_sweep(queued, 0, first_id)
    run_in_sweep(queued, 0, "another")
    assert "already holds a run" in capsys.readouterr().err
    assert tree_bytes(queued / "0") == before


@pytest.mark.slow
def test_resume_gives_a_launcher_only_what_is_unfinished(submitit_job, queued, unbroken):
    preempt(submitit_job, queued)
    refused = galahad_here("resume", queued, "hydra/launcher=basic", "seed=1", code=2)
    assert "seed can't be changed" in refused and "Launching" not in refused
    assert "Launching 1 of 1" in galahad_here("resume", queued, "hydra/launcher=basic")
    assert tree_bytes(queued / "0") == tree_bytes(unbroken / "0")
    assert "Launching" not in galahad_here("resume", queued / "0", "hydra/launcher=slurm")


@pytest.mark.slow
def test_the_status_is_written_before_the_job_is_requeued(submitit_job, queued, monkeypatch):
    seen = []
    monkeypatch.setattr(
        LocalJobEnvironment, "_requeue", lambda *_: seen.append(Run(queued / "0").status())
    )
    warned = signalled_after(RunWriter, "save", signal.SIGUSR2)
    with submitit_job(), warned, pytest.raises(SystemExit):
        run_in_sweep(queued, 0)
    assert [(each.state, each.stopped_by) for each in seen] == [("incomplete", "scheduler")]
    assert "3 of 4 episodes are missing" in Run(queued / "0").status().cause


@pytest.mark.slow
def test_a_job_that_is_requeued_no_more_says_so_and_stops_no_other(submitit_job, queued):
    with submitit_job(timeouts_left=0), signalled_after(RunWriter, "save", signal.SIGUSR2):
        run_in_sweep(queued, 0)
    status = Run(queued / "0").status()
    assert status.state == "incomplete" and "timed-out too many times" in status.cause


class Signalled:
    """Scripted. In its second episode it gets a signal, and then its server is gone."""

    fingerprint = "no weights"

    def __init__(self, number=None):
        self.number, self.episodes = number, 0

    def reset(self, seed):
        self.episodes += 1

    def notify(self, event):
        pass

    def act(self, observation):
        if self.number and self.episodes == 2:
            signal.raise_signal(self.number)
            raise ConnectionError
        return np.zeros((1, 7))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "timeouts_left", "ending"),
    [
        (signal.SIGUSR2, 3, SystemExit),
        (signal.SIGUSR2, 0, UncompletedJobError),
        (signal.SIGTERM, 3, KeyboardInterrupt),
    ],
)
def test_a_preempted_call_from_python_gives_no_result_and_no_error_row(
    number, timeouts_left, ending, submitit_job, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    keys, run = [*FAKE, *SHORT, "audit=none", "task.names=[milk]", "task.trials=2"], tmp_path / "a"
    with submitit_job(timeouts_left):
        handlers = [signal.getsignal(each) for each in SIGNALS]
        with pytest.raises(ending):
            galahad.evaluate(Signalled(number), keys, run, config_dirs=[USER_OPTIONS])
        assert [signal.getsignal(each) for each in SIGNALS] == handlers
    assert Run(run).status().stopped_by == "scheduler"
    assert {row.status for row in Run(run).rows()} <= {"ok"}
    assert list(galahad.resume(run, Signalled()).episodes.status) == ["ok", "ok"]


def test_a_worker_outlives_the_signals_that_its_job_gets(submitit_job, tmp_path):
    worker = LocalExecutor().start(
        functools.partial(importlib.import_module, "signal"), 0, tmp_path
    )
    try:
        for number in (signal.SIGTERM, signal.SIGUSR2):
            assert worker.call("raise_signal", number) is None
    finally:
        worker.stop(wait=False)


@pytest.mark.parametrize(
    ("job_id", "restarts", "breaks"), [("7", "1", True), ("7", "0", False), ("8", "1", False)]
)
def test_only_a_later_start_of_the_same_job_breaks_a_lock(
    job_id, restarts, breaks, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("SLURM_RESTART_COUNT", raising=False)
    with sole_writer(tmp_path):
        monkeypatch.setenv("SLURM_JOB_ID", job_id)
        monkeypatch.setenv("SLURM_RESTART_COUNT", restarts)
        refused = pytest.raises(InputError, match="Another process is writing")
        with contextlib.nullcontext() if breaks else refused, sole_writer(tmp_path):
            pass
