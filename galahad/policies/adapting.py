"""Make a `Policy` of whatever a user has: an object with `act` or `act_batch`, or a function."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from galahad.config.options import Closes
from galahad.errors import GalahadError, InputError
from galahad.policies.base import (
    DeclaresBelief,
    Event,
    HasSlots,
    HasTimeBudget,
    HasTraits,
    Policy,
    Prepares,
    QueuesActions,
    ReadsDepth,
    Reports,
    Serving,
)
from galahad.policies.serving import Forks, SendsState
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

ARGUMENTS = {"act": "observation", "act_batch": "observations", "reset": "seed", "notify": "event"}
SEED_NAMES = re.compile(r"seed|^_?(args)?$")


@runtime_checkable
class Acts(Protocol):
    def act(self, observation: Observation) -> Any: ...


@runtime_checkable
class ActsInBatches(Protocol):
    def act_batch(self, observations: list[Observation]) -> Sequence[Any]:
        """One chunk or finish for each observation, in their order."""


type AnyPolicy = Acts | ActsInBatches | Callable[[Observation], Any] | str
"""Text names an option of the `policy` group."""


@runtime_checkable
class Resets(Protocol):
    def reset(self, seed: int) -> None: ...


@runtime_checkable
class _Hears(Protocol):
    def notify(self, event: Event) -> None: ...


def as_policy(given: object, act: Callable[[Observation], Any] | None = None) -> Policy:
    """`given` itself if it has all of `reset`, `act` and `notify`. `act` is for one with none."""
    act = _act_of(given) if act is None or isinstance(given, Acts) else act
    _check_signatures(given, act)
    return given if isinstance(given, Policy) else _Completed(given, act)


def original(policy: object) -> object:
    """What the user gave to `as_policy`."""
    return policy.given if isinstance(policy, _Completed) else policy


def is_built_in(policy: object) -> bool:
    return type(original(policy)).__module__.startswith("galahad.")


def has_method(policy: object, name: str) -> bool:
    """Whether the method is the policy's own, and not one that `as_policy` has supplied."""
    return getattr(policy, name, _do_nothing) is not _do_nothing


def as_array(reply: Any) -> np.ndarray:
    """A new float64 array, (n, size) if `reply` is one action, a chunk, or a batch of one chunk."""
    if (torch := sys.modules.get("torch")) and isinstance(reply, torch.Tensor):
        reply = reply.detach().cpu().double().numpy()
    array = np.array(reply, np.float64, ndmin=2)
    return array[0] if array.ndim == 3 and len(array) == 1 else array


def _do_nothing(argument: object) -> None:
    pass


def _check_signatures(given: object, act: Callable[[Observation], Any]) -> None:
    for name, argument in ARGUMENTS.items():
        try:
            signature = inspect.signature(act if name == "act" else getattr(given, name))
        except (AttributeError, TypeError, ValueError):  # It has none, or it is compiled code.
            continue
        try:
            (taken_as,) = signature.bind(None).arguments
        except TypeError:
            taken_as = None
        # Other harnesses hand `reset` the task's sentence, so its argument's name must agree.
        if taken_as is None or (name == "reset" and not SEED_NAMES.search(taken_as)):
            raise InputError(
                f"The policy has {name}({', '.join(signature.parameters)}), but galahad calls "
                f"{name}({argument}). Write `def {name}(self, {argument}):`, without self for a "
                "function. The sentence is observation.instruction, and may change at any query."
            )


class _Completed:
    """Supplies the methods that `given` lacks. Whatever else it has, such as `traits`, shows.

    Its members are copied, since protocols look for theirs without running `__getattr__`.
    """

    def __init__(self, given: object, act: Callable[[Observation], Any]) -> None:
        self.act, self.given = act, given
        self.reset: Callable[[int], None] = _do_nothing
        self.notify: Callable[[Event], None] = _do_nothing
        self._copy_episode_calls(given)
        self._copy_other_members(given)

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        given = self.given
        serving = given.prepare(contract, normalizer) if isinstance(given, Prepares) else Serving()
        # It may know its `traits` only now that it has loaded.
        self._copy_episode_calls(given)
        self._copy_other_members(given)
        if isinstance(given, HasSlots) and not isinstance(given, Acts):
            self._copy_episode_calls(given.for_slot(0))  # Its `act_batch` uses that slot's state.
        return serving

    def _copy_episode_calls(self, given: object) -> None:
        if isinstance(given, Resets):
            self.reset = given.reset
        if isinstance(given, _Hears):
            self.notify = given.notify
        if isinstance(given, QueuesActions):
            self.queued_actions = given.queued_actions
        if isinstance(given, DeclaresBelief):
            self.belief = given.belief
        if isinstance(given, Reports):
            self.end_episode = given.end_episode

    def _copy_other_members(self, given: object) -> None:
        if isinstance(given, HasTraits):
            self.traits = given.traits
        if isinstance(given, HasTimeBudget):
            self.max_seconds = given.max_seconds
        if isinstance(given, ReadsDepth):
            self.reads_depth = given.reads_depth
        if isinstance(given, ActsInBatches):
            self.act_batch = given.act_batch
        if isinstance(given, HasSlots):
            self.for_slot = given.for_slot
        if isinstance(given, Forks):
            self.fork = given.fork
        if isinstance(given, SendsState):
            self.sent_state = given.sent_state
        if isinstance(given, Closes):
            self.close = given.close


def _act_of(given: object) -> Callable[[Observation], Any]:
    if isinstance(given, type):
        raise InputError(f"{given.__name__} is a class. Pass an object of it: {given.__name__}().")
    if isinstance(given, Acts):
        return given.act
    if isinstance(given, ActsInBatches):
        return lambda observation: _only(given.act_batch([observation]))
    if callable(given):
        return given
    raise InputError(
        f"A policy needs a method `act` or `act_batch`, or must be a function of the observation. "
        f"This {type(given).__name__} is none of these."
    )


def _only(replies: Sequence[Any]) -> Any:
    if len(replies) != 1:
        raise GalahadError(f"act_batch gave {len(replies)} chunks for one observation.")
    return replies[0]
