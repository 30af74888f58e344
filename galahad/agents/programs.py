"""What all agents that run programs share, whether a model, a harness or a file is the author.

The daemon runs the programs and answers their requests. It owns no simulator and has no thread: it
works inside `act`, and hands each action of a primitive to the rollout loop.
"""

import json
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, ValidationError

from galahad.agents import wire
from galahad.agents.arm import Steps
from galahad.agents.base import Agent
from galahad.agents.events import BudgetExhausted
from galahad.agents.sandbox import (
    OPT_OUT,
    ProgramResult,
    RunningProgram,
    Sandbox,
    SandboxFailed,
    SandboxPaths,
)
from galahad.agents.session import AgentSession, SessionRules
from galahad.agents.verbs import Tier, verbs_of
from galahad.config.options import PositiveCount
from galahad.errors import GalahadError, InputError, explain
from galahad.records.schema import PolicyTraits

MAX_REQUEST_BYTES = 4096

SECONDS_FOR_TRIAL = 120
TRIAL_PROGRAM = "import robot"


class _Request(BaseModel, extra="forbid"):
    verb: str
    arguments: dict[str, Any] = {}


class _Tampering(BaseModel):
    """What client/sitecustomize.py reports."""

    kind: Literal["files", "network", "imports", "commands"]
    detail: str


@contextmanager
def open_paths(workspace: Path | None = None) -> Iterator[tuple[SandboxPaths, socket.socket]]:
    """Folders for one episode's programs, and the socket that they will connect to."""
    with tempfile.TemporaryDirectory(prefix="robot-", ignore_cleanup_errors=True) as name:
        root = Path(name)
        paths = SandboxPaths(workspace or root / "workspace", root / "programs", root / "socket")
        for folder in (paths.workspace, paths.programs):
            folder.mkdir(exist_ok=True)
        with wire.listen(paths.socket) as listener:
            yield paths, listener


class Daemon:
    """Runs an episode's programs one at a time, and passes their requests to the session."""

    def __init__(
        self,
        session: AgentSession,
        sandbox: Sandbox,
        paths: SandboxPaths,
        listener: socket.socket,
        max_requests: int,
    ) -> None:
        self.session, self._sandbox = session, sandbox
        self._paths, self._listener, self._max_requests = paths, listener, max_requests
        self._state_hash = session.observation.state_hash
        self.programs = self.requests = 0
        self.files: dict[str, bytes] = {}
        """Each program, and what it printed."""
        self.last_output = ""
        self._connection: socket.socket | None = None

    def run(self, source: str) -> Steps[ProgramResult]:
        """Run one program to its end, or to the episode's."""
        self.programs += 1
        name = f"{self.programs:03d}.py"
        self.files[f"programs/{name}"] = code = source.encode(errors="replace")
        (self._paths.programs / name).write_bytes(code)
        self.session.note("program_started", program=name)
        process = RunningProgram(self._sandbox, self._paths, name)
        try:
            while process.running():
                yield from self._serve_next(process)
        finally:
            outcome = process.stop()
            if self._connection:  # Only now, or the program would have time to complain.
                self._connection.close()
            self.last_output = outcome.output
            self.files[f"programs/{name.removesuffix('.py')}.txt"] = outcome.output.encode()
            if outcome.limit:
                self.session.note("program_stopped", program=name, limit=outcome.limit)
            else:
                self.session.note("program_ended", program=name, exit_code=outcome.exit_code)
        # A request that a dead program left waiting must not move the arm for the next one.
        while connection := wire.accept(self._listener, seconds=0):
            connection.close()
        return outcome

    def _serve_next(self, process: RunningProgram) -> Steps[None]:
        self.session.check_clock()
        with _timed(process):
            connection = self._connection = wire.accept(self._listener)
        if connection is None:
            return
        self._admit()
        reply = yield from self._answer(connection, process)
        self._state_hash = self.session.observation.state_hash
        with connection, _timed(process):
            wire.send(connection, reply)
        self.session.swap_undelivered = False

    def _admit(self) -> None:
        if self.requests == self._max_requests:
            raise BudgetExhausted("request_budget")
        self.requests += 1
        state_hash = self.session.observation.state_hash
        self.session.note("connection", state_hash=state_hash)
        if state_hash != self._state_hash:
            raise GalahadError("The simulator's state changed between two of the agent's requests.")

    def _answer(self, connection: socket.socket, process: RunningProgram) -> Steps[dict[str, Any]]:
        try:
            with _timed(process):
                request = _Request.model_validate_json(wire.receive(connection, MAX_REQUEST_BYTES))
            if request.verb == "tampered":
                attempt = _Tampering.model_validate(request.arguments)
                self.session.note("reached_outside", tamper=attempt.kind, detail=attempt.detail)
                return {"ok": True, "result": None}
        except wire.BadMessage as error:
            return self.session.refuse(str(error), tamper="messages")
        except ValidationError as error:
            return self.session.refuse(f"Not a request: {explain(error)}", tamper="messages")
        return (yield from self.session.request(request.verb, json.dumps(request.arguments)))


@contextmanager
def _timed(process: RunningProgram) -> Iterator[None]:
    """Charge the program for the time that the daemon waits on it."""
    start = time.monotonic()
    try:
        yield
    finally:
        process.seconds += time.monotonic() - start


@dataclass(kw_only=True)
class ProgramAgent(Agent):
    scripted: ClassVar[bool] = False

    tier: Tier = "t1"
    depth_noise: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.0
    max_requests: PositiveCount = 5000
    sandbox: Sandbox = Sandbox()  # noqa: RUF009 (it is frozen)

    def __post_init__(self) -> None:
        if self.depth_noise and self.tier == "t0":
            raise InputError("policy.depth_noise would change nothing: tier t0 reads no depth.")

    @property
    def traits(self) -> PolicyTraits:
        return PolicyTraits(
            scripted=self.scripted,
            reproducible=self.scripted,
            privileged=self.tier != "t3",  # True names, masks and contacts are privileges too.
            can_claim=True,
            libero_actions=True,
        )

    @property
    def reads_depth(self) -> bool:
        return self.tier != "t0"

    @property
    def rules(self) -> SessionRules:
        allowed = verbs_of(self.tier, self.orientation_hint)
        return SessionRules(
            self.tier, allowed, self.image_size, self.legible, self.max_seconds, self.depth_noise
        )

    def serving(self) -> dict[str, Any]:
        self.sandbox.check_installed()
        try:
            outcome = _try_out(self.sandbox)
        except SandboxFailed as error:
            raise InputError(f"{error}\n{OPT_OUT}") from error
        if outcome.exit_code != 0:
            raise InputError(f"A program can't import the robot client: {outcome.output.strip()}")
        return {"tier": self.tier, "sandbox": "bubblewrap" if self.sandbox.enabled else "none"}

    def caveats(self) -> tuple[str, ...]:
        if self.sandbox.enabled:
            return ()
        return ("Programs ran with no sandbox, so they could read the scene files and records.",)

    @contextmanager
    def daemon(self, session: AgentSession, workspace: Path | None = None) -> Iterator[Daemon]:
        with open_paths(workspace) as (paths, listener):
            daemon = Daemon(session, self.sandbox, paths, listener, self.max_requests)
            try:
                yield daemon
            finally:
                self.files |= daemon.files
                self.fields |= {
                    "tier": self.tier,
                    "sandboxed": self.sandbox.enabled,
                    "programs": daemon.programs,
                    "programs_stopped": session.log.count("program_stopped"),
                    "requests": daemon.requests,
                }


def _try_out(sandbox: Sandbox) -> ProgramResult:
    with open_paths() as (paths, _):
        (paths.programs / "trial.py").write_text(TRIAL_PROGRAM, encoding="utf-8")
        process = RunningProgram(sandbox, paths, "trial.py")
        deadline = time.monotonic() + SECONDS_FOR_TRIAL
        while process.running() and time.monotonic() < deadline:
            time.sleep(wire.SECONDS_PER_POLL)
        return process.stop()
