"""What a rollout yields: calls on its policy, for whoever holds the policy to answer."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from galahad.policies.base import (
    Belief,
    DeclaresBelief,
    EpisodeReport,
    Event,
    Finish,
    Policy,
    QueuesActions,
    Reports,
)
from galahad.policies.process_state import seed_generators
from galahad.run.choices import checked_chunk, checked_finish, checked_report
from galahad.sim.observation import Observation
from galahad.sim.stopwatch import timed


class Call(Protocol):
    def on(self, policy: Policy) -> Any:
        """Make the call. Its answer is plain data, which can be sent to another process."""


type Asking[Result] = Generator[Call, Any, Result]
"""It is sent each call's answer, and whatever the policy raises is thrown into it."""


@dataclass(frozen=True)
class Reset:
    seed: int

    def on(self, policy: Policy) -> bool:
        """Whether the policy declares beliefs, so that no other is asked for one at each step."""
        seed_generators(self.seed)
        policy.reset(self.seed)
        return isinstance(policy, DeclaresBelief)


@dataclass(frozen=True)
class Notify:
    event: Event

    def on(self, policy: Policy) -> None:
        policy.notify(self.event)


@dataclass(frozen=True)
class Answer:
    choice: np.ndarray | Finish
    fresh: bool
    """False if the policy still had actions queued from an earlier observation."""


@dataclass(frozen=True)
class Query:
    observation: Observation

    def on(self, policy: Policy) -> Answer:
        fresh = is_fresh(policy)
        return Answer(checked_choice(policy.act(self.observation)), fresh)


class AskBelief:
    def on(self, policy: Policy) -> Belief | None:
        belief = policy.belief() if isinstance(policy, DeclaresBelief) else None
        if belief is None:
            return None
        position = np.array(belief.position, np.float64).reshape(3)
        return Belief(str(belief.phrase), position, bool(belief.measured), bool(belief.overruled))


class End:
    def on(self, policy: Policy) -> EpisodeReport:
        return report_of(policy)


def is_fresh(policy: Policy) -> bool:
    return not isinstance(policy, QueuesActions) or policy.queued_actions() == 0


def checked_choice(reply: Any) -> np.ndarray | Finish:
    return checked_finish(reply) if isinstance(reply, Finish) else checked_chunk(reply, None)


def report_of(party: object) -> EpisodeReport:
    return checked_report(party.end_episode()) if isinstance(party, Reports) else EpisodeReport()


def answer_all[Result](asking: Asking[Result], policy: Policy) -> Result:
    """Run `asking` to its end, with a policy of this process."""
    try:
        call = next(asking)
        while True:
            try:
                with timed("model"):
                    answer = call.on(policy)
            except Exception as error:
                call = asking.throw(error)
            else:
                call = asking.send(answer)
    except StopIteration as end:
        result: Result = end.value
        return result
