"""The calls that a rollout makes on its policy, and the checks on what the policy returns."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from galahad.errors import GalahadError, printable
from galahad.policies.adapting import as_array
from galahad.policies.base import (
    ACTION_SIZE,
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
from galahad.records.schema import ENDED_BY_THE_LOOP, UNUSABLE_OUTPUT
from galahad.records.series import checked_series
from galahad.sim.observation import Observation
from galahad.sim.stopwatch import model_clock, timed
from galahad.sim.transforms import ACTION_SIZES

type Choice = np.ndarray | Finish
"""What a query is answered with: (n, action size) actions, or the end of the episode."""


class Call(Protocol):
    def on(self, policy: Policy) -> Any:
        """Make the call. Its answer is plain data, which can be sent to another process."""


type Asking[Result] = Generator[Call, Any, Result]
"""A generator of calls. It is sent each answer, and what the policy raises is thrown into it."""


@dataclass(frozen=True)
class Reset:
    seed: int

    def on(self, policy: Policy) -> bool:
        """Returns whether the policy declares beliefs. If not, it is never asked for one."""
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
    choice: Choice
    queued: int | None = 0
    """How many actions the policy still had from an earlier observation, when it was asked.

    None if it has no `queued_actions`.
    """
    seconds: float = field(default=0.0, compare=False)
    """How long the call took, or that of its whole batch. It never enters an episode's record."""
    at_once: int = field(default=1, compare=False)
    """How many queries the policy had under way."""

    @property
    def fresh(self) -> bool:
        """Whether its actions were chosen anew, and not taken from the policy's own queue."""
        return not self.queued


@dataclass(frozen=True)
class Query:
    observation: Observation

    def on(self, policy: Policy) -> Answer:
        queued, began = queued_in(policy), model_clock()
        choice = checked_choice(policy.act(self.observation))  # This waits for a GPU's result.
        return Answer(choice, queued, model_clock() - began)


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


def queued_in(policy: Policy) -> int | None:
    return int(policy.queued_actions()) if isinstance(policy, QueuesActions) else None


def checked_choice(reply: Any) -> Choice:
    return checked_finish(reply) if isinstance(reply, Finish) else checked_chunk(reply, None)


def report_of(party: object) -> EpisodeReport:
    """End the episode for a policy or a verifier, and return what it adds to the record."""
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


def checked_finish(finish: Finish) -> Finish:
    if finish.reason in ENDED_BY_THE_LOOP:
        raise GalahadError(f"A policy can't finish as {finish.reason!r}: only the loop ends so.")
    complete = None if finish.complete is None else bool(finish.complete)
    return Finish(complete, printable(str(finish.reason)))


def checked_chunk(reply: Any, size: int | None = ACTION_SIZE) -> np.ndarray:
    """A policy's actions as a new float64 (n, size) array. One action is a chunk of one.

    `size` is the contract's `action_size`. Where that isn't known, None takes any contract's.
    """
    needed = f"(n, {size or ACTION_SIZE})"
    try:
        chunk = as_array(reply)
    except (TypeError, ValueError) as error:
        raise GalahadError(
            f"The policy returned a {type(reply).__name__} that isn't an {needed} array "
            f"of numbers: {error}"
        ) from error
    sizes = [size] if size else ACTION_SIZES.values()
    if chunk.ndim != 2 or chunk.shape[1] not in sizes or len(chunk) == 0:
        found = "None" if reply is None else f"actions of shape {np.shape(reply)}"
        raise GalahadError(
            f"The policy returned {found}, where {needed} is needed. An action has 7 values with "
            "env.action_layout=axis_angle, and 10 with rot6d."
        )
    return chunk


def is_unusable(choice: Choice) -> bool:
    """Whether the policy has failed by its own output, which ends the episode at once."""
    if isinstance(choice, Finish):
        return choice.reason == UNUSABLE_OUTPUT
    return not np.isfinite(choice).all()


def checked_report(report: EpisodeReport) -> EpisodeReport:
    """A copy that JSON can hold. It has no NaN or infinity, so such a field is null."""

    def scalar(given: Any) -> Any:
        value = np.asarray(given).item()
        if isinstance(value, float) and not math.isfinite(value):
            return None
        return printable(value) if isinstance(value, str) else value

    return EpisodeReport(
        {printable(str(name)): scalar(value) for name, value in report.fields.items()},
        {path: memoryview(content).tobytes() for path, content in report.files.items()},
        checked_series(report.series),
    )


def same_choice(own: Choice, recorded: Choice) -> bool:
    """Whether `own` begins with the `recorded` actions, or is the same finish."""
    if isinstance(own, Finish) or isinstance(recorded, Finish):
        return type(own) is type(recorded) and own == recorded
    return np.array_equal(own[: len(recorded)], recorded, equal_nan=True)
