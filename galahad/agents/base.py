"""What makes an agent a policy. It is one generator, which each `act` runs to its next action."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.agents.arm import Steps
from galahad.agents.failures import BudgetSpent
from galahad.agents.inbox import Inbox
from galahad.agents.journal import to_jsonl
from galahad.agents.session import ImageSize, Rules, Session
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
    def rules(self) -> Rules: ...

    @abstractmethod
    def play(self, session: Session) -> Steps[str]:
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
        self._seed, self._inbox = seed, Inbox()
        self._session: Session | None = None
        self._ending: Finish | None = None
        self._swap_too_late = False
        self.fields: Fields = {}
        self.files: dict[str, bytes] = {}

    def act(self, observation: Observation) -> np.ndarray | Finish:
        if self._session is None:
            self._session = Session(self.rules, self._seed, self._inbox, observation)
            self._steps = self.play(self._session)
        self._session.observation = observation
        if self._ending is None:
            try:
                self._session.check_clock()
                return next(self._steps)
            except BudgetSpent as spent:
                self._ending = Finish(None, spent.reason)
            except StopIteration as stop:
                self._ending = Finish(None, stop.value)
        return self._ending

    def notify(self, event: Event) -> None:
        self._inbox.put(event)
        if self._session is None:
            return
        self._session.belief = None
        if isinstance(event, Swap):
            self._swap_too_late = self._session.out_of_time or not self.can_hear()
            self._session.swap_on_its_way = not self._swap_too_late

    def queued_actions(self) -> int:
        """It queues no action. But when a budget has run out before a swap, the finish that comes
        next was settled under the old instruction, as a queued action is."""
        return int(self._swap_too_late)

    def belief(self) -> Belief | None:
        return self._session.belief if self._session else None

    def end_episode(self) -> EpisodeReport:
        if self._session is None:
            return EpisodeReport()
        self._steps.close()  # Stops a running program, and lets `play` hand in its files.
        journal = self._session.journal
        fields: Fields = {**self.fields, **self._inbox.steps, **journal.tamper_fields()}
        fields["refused_requests"] = journal.count("refused")
        files = self.files | {"journal.jsonl": to_jsonl(journal.entries)}
        return EpisodeReport(fields, {f"agent/{name}": data for name, data in files.items()})
