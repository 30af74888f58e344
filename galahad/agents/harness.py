"""`policy=harness`: an episode stays open, and a harness of your own sends in the programs."""

import json
import shlex
import socket
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from galahad.agents import prompts, wire
from galahad.agents.arm import Steps
from galahad.agents.events import BudgetExhausted
from galahad.agents.programs import Daemon, ProgramAgent
from galahad.agents.session import AgentSession
from galahad.config.options import PositiveCount
from galahad.errors import GalahadError, InputError
from galahad.records.files import write_atomically

SUBMIT = Path(__file__).with_name("submit.py")
MAX_PROGRAM_BYTES = 2**20
ENDED = "The episode has ended."
HOW_TO_RUN = """\
To run a program, save it and run the shell command `{run} FILE.py`, which shows what it printed. \
Its working directory is {workspace}. You may run {turns} programs. Stop when you read \
"{ended}\""""


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is not an empty folder. Each episode needs its own, so that it can't see "
            "what another left behind."
        )


@dataclass(kw_only=True)
class HarnessAgent(ProgramAgent):
    folder: str
    turns: PositiveCount = 50
    prompt_suffix: str = ""

    def caveats(self) -> tuple[str, ...]:
        outside = "An outside harness wrote the programs. What else it read or ran is not known."
        return (*super().caveats(), outside)

    def play(self, session: AgentSession) -> Steps[str]:
        folder = Path(self.folder).expanduser().resolve()
        check_unused(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with (
            self.daemon(session, folder / "workspace") as daemon,
            tempfile.TemporaryDirectory(prefix="robot-") as private,
            wire.listen(Path(private, "socket")) as listener,
        ):
            self._invite(session, folder, Path(private, "socket"))
            while daemon.programs < self.turns:
                self._check_clock(daemon)
                if connection := wire.accept(listener):
                    with connection:
                        yield from self._serve(connection, daemon)
        return "turn_budget"

    def _check_clock(self, daemon: Daemon) -> None:
        """A harness that never came has not tried the task, and so has not failed it."""
        try:
            daemon.session.check_clock()
        except BudgetExhausted:
            if daemon.programs:
                raise
            raise GalahadError(
                f"No harness sent a program within policy.max_seconds={self.max_seconds:g}."
            ) from None

    def _invite(self, session: AgentSession, folder: Path, address: Path) -> None:
        run = folder / "run"
        command = shlex.join([sys.executable, "-I", str(SUBMIT), str(address)])
        run.write_text(f'#!/bin/sh\nexec {command} "$@"\n', encoding="utf-8")
        run.chmod(0o755)
        how = HOW_TO_RUN.format(
            run=shlex.quote(str(run)), workspace=folder / "workspace", turns=self.turns, ended=ENDED
        )
        manual = prompts.coding_prompt(self.rules, self.sandbox, how, self.prompt_suffix)
        self.files["prompt.md"] = f"{manual}\n\n{prompts.task_prompt(session)}\n".encode()
        write_atomically(folder / "prompt.md", self.files["prompt.md"])  # Last: it means "ready".

    def _serve(self, connection: socket.socket, daemon: Daemon) -> Steps[None]:
        try:
            source = str(json.loads(wire.receive(connection, MAX_PROGRAM_BYTES)))
        except (wire.BadMessage, ValueError) as error:
            wire.send(connection, _reply(f"The program was not run: {error}", 2))
            return
        try:
            outcome = yield from daemon.run(source)
        except BaseException:  # Whatever ends the episode, the harness gets the same words.
            wire.send(connection, _reply(f"{daemon.last_output}{ENDED}", 0))
            raise
        text = prompts.program_feedback(outcome, self.sandbox, daemon.session)
        if daemon.programs == self.turns:
            text += f"\n{ENDED}"
        wire.send(connection, _reply(text, int(outcome.exit_code != 0)))


def _reply(text: str, exit_code: int) -> dict[str, Any]:
    return {"text": text, "exit_code": exit_code}
