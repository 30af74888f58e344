"""What the rollout loop asks of a policy, and what it tells one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np

from galahad.records.latency import Latency
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

ACTION_SIZE = 7


@dataclass(frozen=True)
class Finish:
    """A policy's end to an episode."""

    complete: bool | None
    """Its claim: True for done, False for unable, None for no claim, as when a budget runs out."""
    reason: str = "policy_finished"
    """Becomes the row's `end_reason`."""


@dataclass(frozen=True)
class Swap:
    """A switch: from now on observations carry `instruction`. A placebo repeats the first one."""

    step: int
    instruction: str
    flush: bool
    """Whether to drop every action that was chosen earlier, wherever it is queued."""
    slot: int = 0
    """The `slot` of the episode's observations."""


@dataclass(frozen=True)
class Refutation:
    """A judge holds that `phrase` is not at `position`. The loop's queue is flushed."""

    step: int
    phrase: str
    position: np.ndarray
    confidence: float
    slot: int = 0
    flush: ClassVar[bool] = True


Event = Swap | Refutation


@runtime_checkable
class Policy(Protocol):
    """The `policy` config group. It may also have a `traits` attribute, and the methods below."""

    def reset(self, seed: int) -> None:
        """Forget the last episode, and draw all later randomness from `seed`.

        The global generators of Python, NumPy and torch have just been seeded with it.
        """

    def act(self, observation: Observation) -> np.ndarray | Finish:
        """A `Finish`, or a chunk (n, `Contract.action_size`), whose first `env.chunk_size` run."""

    def notify(self, event: Event) -> None:
        """Hear of a `Swap` or a `Refutation`, before the action of its `step` is taken."""


@runtime_checkable
class HasTraits(Protocol):
    traits: PolicyTraits


def traits_of(policy: Policy) -> PolicyTraits:
    return policy.traits if isinstance(policy, HasTraits) else PolicyTraits()


@runtime_checkable
class HasTimeBudget(Protocol):
    max_seconds: float | None
    """For one episode."""


@runtime_checkable
class ReadsDepth(Protocol):
    reads_depth: bool


@runtime_checkable
class AdaptsToLatency(Protocol):
    def use_latency(self, latency: Latency | None) -> None:
        """Called for each run, before `prepare`. None is no delay."""


@runtime_checkable
class ChunksInRealTime(Protocol):
    real_time_chunking: bool
    """Whether it reads `observation.delay` and `actions_left`, as `latency.mode=rtc` needs."""


@dataclass(frozen=True)
class Serving:
    """How a policy is served, apart from the contract. It goes into the manifest."""

    record: dict[str, Any] = field(default_factory=dict)
    """JSON with no secret in it. It must be equal on every worker and on a resume."""
    chunk_size: int | None = None
    """The policy's own number of actions a query, for a contract that leaves it open."""
    log: tuple[str, ...] = ()
    """Lines for the terminal and the run's log."""
    caveats: tuple[str, ...] = ()
    """What must be shown beside the results."""
    chunk_limits: tuple[int, int] | None = None
    """The least and most actions a query that it can now run, if a client can't choose freely."""


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        """Load, connect and check before a worker's first episode, and return a `Serving`."""


@runtime_checkable
class HasSlots(Protocol):
    def for_slot(self, slot: int) -> Policy:
        """The prepared policy that plays this slot's episodes: always the same one for a slot.

        It has its own queue, memory and connection, and shares the weights. Every call but `act`
        goes to it. If this object has `act_batch`, that answers the queries, each with the state
        of its `observation.slot`. Otherwise the slots' `act` are called at once, on threads.
        Only this object is closed, so its `close` ends whatever its slots hold.
        """


@runtime_checkable
class QueuesActions(Protocol):
    def queued_actions(self) -> int:
        """How many actions it has chosen and not yet handed over, in itself or on its server."""


@dataclass(frozen=True)
class Belief:
    """Where a policy believes the thing that it is after to be."""

    phrase: str
    position: np.ndarray
    """(3,) metres, in the world frame."""
    measured: bool = False
    """Whether a reading at this step backed it."""
    overruled: bool = False
    """Whether a reading at this step disagreed, and the policy kept the belief."""


@runtime_checkable
class DeclaresBelief(Protocol):
    def belief(self) -> Belief | None:
        """Its present belief, for a judge to check, or None if it has none."""


@dataclass(frozen=True)
class EpisodeReport:
    """What a policy or a judge adds to an episode's record."""

    fields: Mapping[str, bool | int | float | str | None] = field(default_factory=dict)
    """Further fields of the row. Reports give the mean of each that is a number."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Further files of the episode's folder, by relative path."""
    series: Mapping[str, Mapping[int, float | None]] = field(default_factory=dict)
    """By name, a number for any of the steps, such as `{"entropy": {0: 1.2, 10: 0.8}}`. A step is
    an `observation.step`. They are drawn under the page's player and under a clip."""


@runtime_checkable
class Reports(Protocol):
    def end_episode(self) -> EpisodeReport:
        """Return an `EpisodeReport` of the episode that has ended, even in an error."""
