"""The daemon runs programs and answers their requests. It owns no simulator and has no thread:
it works inside `act`, and hands each action of a primitive to the rollout loop."""

import json
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from galahad.agents import wire
from galahad.agents.arm import Steps
from galahad.agents.failures import BudgetSpent
from galahad.agents.process import Outcome, Process
from galahad.agents.sandbox import Places, Sandbox
from galahad.agents.session import Session
from galahad.errors import GalahadError, explain

MAX_REQUEST_BYTES = 4096


class _Request(BaseModel, extra="forbid"):
    verb: str
    arguments: dict[str, Any] = {}


class _Tampering(BaseModel):
    """What client/sitecustomize.py reports."""

    kind: Literal["files", "network", "imports", "commands"]
    detail: str


@contextmanager
def open_places(workspace: Path | None = None) -> Iterator[tuple[Places, socket.socket]]:
    """Folders for one episode's programs, and the socket that they will connect to."""
    with tempfile.TemporaryDirectory(prefix="robot-", ignore_cleanup_errors=True) as name:
        root = Path(name)
        places = Places(workspace or root / "workspace", root / "programs", root / "socket")
        for folder in (places.workspace, places.programs):
            folder.mkdir(exist_ok=True)
        with wire.listen(places.socket) as listener:
            yield places, listener


class Daemon:
    def __init__(
        self,
        session: Session,
        sandbox: Sandbox,
        places: Places,
        listener: socket.socket,
        max_requests: int,
    ) -> None:
        self.session, self._sandbox = session, sandbox
        self._places, self._listener, self._max_requests = places, listener, max_requests
        self._state_hash = session.observation.state_hash
        self.programs = self.requests = 0
        self.files: dict[str, bytes] = {}
        """Each program, and what it printed."""
        self.last_output = ""
        self._connection: socket.socket | None = None

    def run(self, source: str) -> Steps[Outcome]:
        """Run one program to its end, or to the episode's."""
        self.programs += 1
        name = f"{self.programs:03d}.py"
        self.files[f"programs/{name}"] = code = source.encode(errors="replace")
        (self._places.programs / name).write_bytes(code)
        self.session.note("program_started", program=name)
        process = Process(self._sandbox, self._places, name)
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

    def _serve_next(self, process: Process) -> Steps[None]:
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
        self.session.swap_on_its_way = False

    def _admit(self) -> None:
        if self.requests == self._max_requests:
            raise BudgetSpent("request_budget")
        self.requests += 1
        state_hash = self.session.observation.state_hash
        self.session.note("connection", state_hash=state_hash)
        if state_hash != self._state_hash:
            raise GalahadError("The simulator's state changed between two of the agent's requests.")

    def _answer(self, connection: socket.socket, process: Process) -> Steps[dict[str, Any]]:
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
def _timed(process: Process) -> Iterator[None]:
    """Charge the program for the time that the daemon waits on it."""
    start = time.monotonic()
    try:
        yield
    finally:
        process.seconds += time.monotonic() - start
