"""What makes an agent a policy. It is one generator, which each `act` runs to its next action."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.agents.arm import Steps
from galahad.agents.events import BudgetExhausted, EventQueue, to_jsonl
from galahad.agents.session import AgentSession, ImageSize, SessionRules
from galahad.config.options import Positive
from galahad.policies.base import Belief, EpisodeReport, Event, Finish, Serving, Swap
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

Fields = dict[str, bool | int | float | str | None]


@dataclass(kw_only=True)
class Agent(ABC):
    image_size: ImageSize = 512
    legible: bool = True
    orientation_hint: bool = True
    max_seconds: Positive = 3600.0

    @property
    @abstractmethod
    def rules(self) -> SessionRules: ...

    @abstractmethod
    def play(self, session: AgentSession) -> Steps[str]:
        """The whole episode. If it returns, the episode ends for that reason, with no claim."""

    @abstractmethod
    def serving(self) -> dict[str, Any]:
        """Check what the agent depends on, and describe it for the manifest."""

    def caveats(self) -> tuple[str, ...]:
        return ()

    def can_hear(self) -> bool:
        """Whether its own budgets let the running primitive's result reach the model or program."""
        return True

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        return Serving(self.serving(), chunk_size=1, caveats=self.caveats())

    def reset(self, seed: int) -> None:
        self._seed, self._events = seed, EventQueue()
        self._session: AgentSession | None = None
        self._ending: Finish | None = None
        self._swap_too_late = False
        self.fields: Fields = {}
        self.files: dict[str, bytes] = {}

    def act(self, observation: Observation) -> np.ndarray | Finish:
        if self._session is None:
            self._session = AgentSession(self.rules, self._seed, self._events, observation)
            self._steps = self.play(self._session)
        self._session.observation = observation
        if self._ending is None:
            try:
                self._session.check_clock()
                return next(self._steps)
            except BudgetExhausted as spent:
                self._ending = Finish(None, spent.reason)
            except StopIteration as stop:
                self._ending = Finish(None, stop.value)
        return self._ending

    def notify(self, event: Event) -> None:
        self._events.put(event)
        if self._session is None:
            return
        self._session.belief = None
        if isinstance(event, Swap):
            self._swap_too_late = self._session.out_of_time or not self.can_hear()
            self._session.swap_undelivered = not self._swap_too_late

    def queued_actions(self) -> int:
        """1 if a budget ran out before the swap, and else 0.

        The finish that then comes was settled under the old instruction, as a queued action is.
        """
        return int(self._swap_too_late)

    def belief(self) -> Belief | None:
        return self._session.belief if self._session else None

    def end_episode(self) -> EpisodeReport:
        if self._session is None:
            return EpisodeReport()
        self._steps.close()  # Stops a running program, and lets `play` hand in its files.
        log = self._session.log
        fields: Fields = {**self.fields, **self._events.steps, **log.tamper_fields()}
        fields["refused_requests"] = log.count("refused")
        files = self.files | {"journal.jsonl": to_jsonl(log.entries)}
        return EpisodeReport(fields, {f"agent/{name}": data for name, data in files.items()})
