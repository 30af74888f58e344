"""What all agents that run programs share, whether a model, a harness or a file is the author."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from galahad.agents import wire
from galahad.agents.base import Agent
from galahad.agents.daemon import Daemon, open_places
from galahad.agents.process import Outcome, Process, SandboxFailed
from galahad.agents.sandbox import OPT_OUT, Sandbox
from galahad.agents.session import Rules, Session
from galahad.agents.verbs import Tier, verbs_of
from galahad.config.options import PositiveCount
from galahad.errors import InputError
from galahad.records.schema import PolicyTraits

SECONDS_FOR_TRIAL = 120
TRIAL_PROGRAM = "import robot"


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
    def rules(self) -> Rules:
        allowed = verbs_of(self.tier, self.orientation_hint)
        return Rules(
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
    def daemon(self, session: Session, workspace: Path | None = None) -> Iterator[Daemon]:
        with open_places(workspace) as (places, listener):
            daemon = Daemon(session, self.sandbox, places, listener, self.max_requests)
            try:
                yield daemon
            finally:
                self.files |= daemon.files
                self.fields |= {
                    "tier": self.tier,
                    "sandboxed": self.sandbox.enabled,
                    "programs": daemon.programs,
                    "programs_stopped": session.journal.count("program_stopped"),
                    "requests": daemon.requests,
                }


def _try_out(sandbox: Sandbox) -> Outcome:
    with open_places() as (places, _):
        (places.programs / "trial.py").write_text(TRIAL_PROGRAM, encoding="utf-8")
        process = Process(sandbox, places, "trial.py")
        deadline = time.monotonic() + SECONDS_FOR_TRIAL
        while process.running() and time.monotonic() < deadline:
            time.sleep(wire.SECONDS_PER_POLL)
        return process.stop()
