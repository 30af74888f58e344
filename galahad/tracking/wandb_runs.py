"""The `wandb` config group: one W&B run for a run folder, and one for a sweep's comparison.

All that is logged is read from the records on disk. So an outage can lose nothing, and logging
again, as after a resume, gives the same W&B run with each episode once.

W&B keeps its open run and its settings in globals and in the environment. So all of it happens in
a child process, which knows nothing of any run that the caller has open.
"""

import functools
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from galahad import terminal
from galahad.analysis.groups import flags_of
from galahad.analysis.results import GroupedResults, results_of
from galahad.config.options import Option, Positive, build
from galahad.errors import GalahadError, describe
from galahad.records.files import read_model, write_model
from galahad.records.run import Run
from galahad.reporting.report import Report
from galahad.tracking import history
from galahad.tracking.agent import AgentRun
from galahad.tracking.upload import LoggedFolder, job_subject, upload
from galahad.workers.base import WorkerLost
from galahad.workers.local import LocalWorker

UPLOAD_PATIENCE = 10
"""How many times `timeout` the upload may take."""
LONGEST_WAIT = 86_400
"""Seconds for the child in all. W&B limits its own waits, but not its hashing of a run."""
PAUSE = 5
"""The least seconds between two updates of a running job."""
PAUSE_FACTOR = 50
"""A pause lasts this many times the CPU time of the update before it, if that is longer."""
AGENT_RUN = "agent-run.json"
DELETED = "previously created and deleted"
"""What the server says of an id, which it then never takes again."""
MAX_DELETIONS = 20
FIRST_WAIT = 4
"""Seconds for a first try at opening a run, before one with the whole `timeout`."""
ACCOUNT_VARIABLE = re.compile(
    r"WANDB_(API_KEY|(BASE|APP)_URL|ENTITY|ORGANIZATION|USER(NAME|_EMAIL)|CONFIG_DIR"
    r"|(CREDENTIALS|IDENTITY_TOKEN)_FILE|INSECURE_DISABLE_SSL|\w*(PROXY|PROXIES|HEADERS)"
    r"|(HTTP|FILE_PUSHER)_TIMEOUT|X?_SERVICE_WAIT)"
)
"""Who the user is, and how to reach the server. W&B's other variables describe the caller's run."""


@dataclass(frozen=True)
class Wandb:
    mode: Literal["offline", "online", "disabled"]
    project: str = "galahad"
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout: Positive = 60


_Idle = list[tuple[LocalWorker, ExitStack]]
"""A child that has finished its run, if any, with what ends it."""
_idle: ContextVar[_Idle | None] = ContextVar("idle", default=None)


@contextmanager
def sharing_a_child() -> Iterator[None]:
    """Trackers in the block hand their child on, whose imports take longer than most logs."""
    token = _idle.set(idle := _Idle())
    try:
        yield
    finally:
        _idle.reset(token)
        for _, stack in idle:
            stack.close()


class Tracker:
    """Logs one folder, through one child process that starts when it is first needed.

    `agent` is the W&B run to log to, if `wandb agent` started the job. The folder remembers it.
    Whoever makes a tracker must close it.
    """

    def __init__(self, option: Option, folder: Path, agent: AgentRun | None = None) -> None:
        self.is_enabled = option.get("mode") != "disabled"
        self._option, self._agent, self._root = option, agent, folder.resolve() / "wandb"
        self._environment = _environment(self._root)
        self._saved, self._ending = threading.Event(), threading.Event()
        self._follower: threading.Thread | None = None
        self._late_failure: Exception | None = None
        self._child: LocalWorker | None = None
        self._idle = _idle.get()
        self._changing_child, self._stack, self._is_closed = threading.Lock(), ExitStack(), False

    def note_progress(self) -> None:
        """Call it when episodes were saved. It returns at once, whatever W&B does."""
        self._saved.set()
        if self.is_enabled and self._follower is None:
            self._follower = threading.Thread(target=self._follow, name="wandb", daemon=True)
            self._follower.start()

    def finish(self, report: Report, subject: LoggedFolder) -> str:
        """Log all the rest, and return where it went: a URL, or the folder to give `wandb sync`."""
        self._stop_following()
        if self._follower:
            self._follower.join()
        if self._late_failure:  # W&B has just had its whole timeout.
            raise self._late_failure
        report, was_live = replace(report), self._child is not None  # Less its drawn plots.
        try:
            place = self._call("finish", report, subject)
        except WorkerLost:
            if not was_live:
                raise
            self._end_child()  # It died during the job, as W&B's "Stop run" button makes it.
            place = self._call("finish", report, subject)
        if self._idle is not None and self._child is not None:
            self._idle.append((self._child, self._stack.pop_all()))
        return str(place)

    def close(self) -> None:
        self._is_closed = True
        self._stop_following()
        self._end_child()

    def _stop_following(self) -> None:
        self._ending.set()
        self._saved.set()

    def _follow(self) -> None:
        """The thread that waits for W&B, so that the job never does."""
        try:
            while self._saved.wait() and not self._ending.is_set():
                self._saved.clear()
                self._ending.wait(max(PAUSE, PAUSE_FACTOR * self._call("log_progress")))
        except Exception as error:
            self._end_child()
            if self._ending.is_set():
                self._late_failure = error
            else:
                message = f"W&B gets no progress, and is tried again at the end: {describe(error)}"
                terminal.stderr.print(message, style="yellow")

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._changing_child:
            if self._is_closed:
                raise GalahadError("The log was closed.")
            child = self._child = self._child or self._start_child()
        return child.call(method, *arguments)

    def _start_child(self) -> LocalWorker:
        self._root.mkdir(exist_ok=True)  # Given a folder that it can't write in, W&B picks another.
        remembered = self._root / AGENT_RUN
        if self._agent:
            write_model(remembered, self._agent)
        agent = read_model(remembered, AgentRun) if remembered.is_file() else None
        session = (build(self._option, "wandb"), self._root, agent)
        if self._idle:
            child, stack = self._idle.pop()
            self._stack.enter_context(stack)
            with suppress(WorkerLost):
                child.log_to(self._root)
                child.call("begin_again", session, self._environment, Path.cwd())
                return child
        # A killed child can't clear its own.
        scratch = self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        environment = self._environment | {"TMPDIR": scratch}
        host = functools.partial(_Session, *session)
        child = LocalWorker(host, self._root / "galahad.log", LONGEST_WAIT, environment)
        self._stack.callback(child.stop, wait=False)
        return child

    def _end_child(self) -> None:
        with self._changing_child:
            self._child = None
            self._stack.close()


class _Session:
    """The child's side."""

    def __init__(self, option: Wandb, root: Path, agent: AgentRun | None) -> None:
        self._begin(option, root, agent)

    def begin_again(
        self, session: tuple[Wandb, Path, AgentRun | None], environment: dict[str, str], cwd: Path
    ) -> None:
        """After `finish`, be as a new child that was started so."""
        scratch = os.environ["TMPDIR"]
        os.environ.clear()
        os.environ.update(environment, TMPDIR=scratch)
        os.chdir(cwd)
        self._begin(*session)

    def _begin(self, option: Wandb, root: Path, agent: AgentRun | None) -> None:
        self.option, self.root, self.agent = option, root, agent
        self._earlier = [*root.glob("offline-run-*"), *root.glob("data/artifacts/staging/*")]
        self._run: Any = None

    def log_progress(self) -> float:
        """Returns the CPU seconds that it took, but for opening the W&B run."""
        folder = self.root.parent
        if self._run is None:
            self._open(job_subject(Run(folder), None), results_of([Run(folder)]))
        started = time.process_time()
        history.log_progress(self._run, results_of([Run(folder)]))
        return time.process_time() - started

    def finish(self, report: Report, subject: LoggedFolder) -> str:
        import wandb

        try:
            if self._run is None:
                self._open(subject, report.results)
            run = self._run
            run.notes, run.tags = report.headline, self._tags(report.results)
            place = str(Path(run.dir).parent if run.offline else run.url)
            upload(run, report, subject)
            run.finish(subject.exit_code)
        finally:
            wandb.teardown(exit_code=1)  # Ends W&B's service. A run still open was cut short.
        # Syncing an earlier offline log would put its older rows back.
        for path in self._earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return place

    def _open(self, subject: LoggedFolder, results: GroupedResults) -> None:
        """Under the folder's id or, if that run was deleted, the first free of ID-2, ID-3..."""
        import wandb

        online, agent = self.option.mode == "online", self.agent
        run_id = agent.run_id if agent else re.sub(r"[^\w-]", "-", subject.run_id)
        # W&B retries a deleted id until its time is up, and only then gives the cause.
        number, timeout = 1, min(FIRST_WAIT, self.option.timeout) if online else self.option.timeout
        while True:
            try:
                run = wandb.init(
                    dir=self.root.parent,
                    id=run_id if number == 1 else f"{run_id}-{number}",
                    resume="allow" if online else None,
                    group=self.option.group or subject.group,
                    name=self.option.name or subject.name,
                    job_type=subject.kind,
                    tags=self._tags(results),
                    config=subject.config | (agent.parameters if agent else {}),
                    settings=self._settings(wandb, timeout),
                )
                break
            except wandb.Error as error:
                if DELETED in str(error) and number < MAX_DELETIONS:
                    number += 1
                elif timeout < self.option.timeout:
                    timeout = self.option.timeout
                else:
                    raise
        if online and (run.offline or run.disabled):
            raise GalahadError("W&B is not logged in. Run `wandb login`.")
        history.define_axes(run)
        self._run = run

    def _tags(self, results: GroupedResults) -> list[str]:
        return [*self.option.tags, *flags_of(results.groups)]

    def _settings(self, wandb: Any, init_timeout: float) -> Any:
        agent = self.agent
        return wandb.Settings(
            mode=self.option.mode,
            project=(agent and agent.project) or self.option.project,
            entity=(agent and agent.entity) or self.option.entity,
            sweep_id=agent.sweep_id if agent else None,
            init_timeout=init_timeout,
            finish_timeout=self.option.timeout * UPLOAD_PATIENCE,
            finish_timeout_raises=True,
            sagemaker_disable=True,  # It would give this run the training job's id and config.
            console="off",
            symlink=False,
            save_code=False,
            disable_git=True,
            # The manifest describes the machine that ran the episodes, which may not be this one.
            x_disable_machine_info=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
        )


def _environment(root: Path) -> dict[str, str]:
    """In it, W&B writes only under `root`, and talks to no one but the W&B server."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("WANDB_") or ACCOUNT_VARIABLE.fullmatch(name)
    }
    return inherited | {
        "WANDB_DATA_DIR": str(root / "data"),
        "WANDB_CACHE_DIR": str(root / "cache"),
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_SILENT": "true",
        "WANDB_DOCKER": "",  # If it is unset, W&B asks Kubernetes' metadata service for an image.
    }
