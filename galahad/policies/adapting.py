"""Make a `Policy` of whatever a user has: an object with `act` or `act_batch`, or a function."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

from galahad.errors import GalahadError, InputError
from galahad.policies.base import Event, Policy, Prepares, Serving
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation


@runtime_checkable
class Acts(Protocol):
    def act(self, observation: Observation) -> Any: ...


@runtime_checkable
class ActsInBatches(Protocol):
    def act_batch(self, observations: list[Observation]) -> Sequence[Any]:
        """One chunk or finish for each observation, in their order."""


type AnyPolicy = Acts | ActsInBatches | Callable[[Observation], Any] | str
"""Text names an option of the `policy` group."""


def as_policy(given: object) -> Policy:
    """`given` itself if it has all of `reset`, `act` and `notify`."""
    return given if isinstance(given, Policy) else _Completed(given)


class _Completed:
    """Supplies the methods that `given` lacks. Whatever else it has, such as `traits`, shows."""

    def __init__(self, given: object) -> None:
        self.act, self._given = _act_of(given), given
        self._copy_members()

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        if not isinstance(self._given, Prepares):
            return Serving()
        serving = self._given.prepare(contract, normalizer)
        self._copy_members()  # It may know its `traits` only now that it has loaded.
        return serving

    def _copy_members(self) -> None:
        """Protocols look for their members without running `__getattr__`."""
        for name in _OPTIONAL:
            if hasattr(self._given, name):
                setattr(self, name, getattr(self._given, name))

    def reset(self, seed: int) -> None:
        pass

    def notify(self, event: Event) -> None:
        pass


_OPTIONAL = (
    *("reset", "notify", "traits", "queued_actions", "belief", "end_episode", "close"),
    *("act_batch", "for_slot", "fork", "sent_state", "max_seconds", "reads_depth"),
)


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
