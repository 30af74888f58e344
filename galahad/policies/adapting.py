"""Make a `Policy` of whatever a user has: an object with `act` or `act_batch`, or a function."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from galahad.errors import GalahadError, InputError
from galahad.policies.base import Finish, HasSlots, Policy, Prepares, Serving
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

ARGUMENTS = {"act": "observation", "act_batch": "observations", "reset": "seed", "notify": "event"}
SEED_NAMES = re.compile(r"seed|^_?(args)?$")
EPISODE_METHODS = ("reset", "notify", "queued_actions", "belief", "end_episode")
OTHER_MEMBERS = (
    *("traits", "max_seconds", "reads_depth", "use_latency", "real_time_chunking"),
    *("act_batch", "for_slot", "fork", "sent_state", "close"),
)


@runtime_checkable
class Acts(Protocol):
    def act(self, observation: Observation) -> Any: ...


@runtime_checkable
class ActsInBatches(Protocol):
    def act_batch(self, observations: list[Observation]) -> Sequence[Any]:
        """One chunk or `Finish` for each observation, in their order."""


type AnyPolicy = Acts | ActsInBatches | Callable[[Observation], Any] | str
"""Text names an option of the `policy` group."""


def as_policy(given: object, act: Callable[[Observation], Any] | None = None) -> Policy:
    """`given`, with whichever of `reset`, `act` and `notify` it lacks. `act` is for one without."""
    act = _act_of(given) if act is None or isinstance(given, Acts) else act
    _check_signatures(given, act)
    if isinstance(given, Policy) and not _takes_seed_by_name(given.reset):
        return given
    return Completed(given, act)


def original(policy: object) -> object:
    """What the user gave to `as_policy`."""
    return policy.given if isinstance(policy, Completed) else policy


def is_built_in(policy: object) -> bool:
    return type(original(policy)).__module__.startswith("galahad.")


def has_method(policy: object, name: str) -> bool:
    """Whether the method is the policy's own, and not one that `as_policy` has supplied."""
    return hasattr(policy, name) and not (isinstance(policy, Completed) and policy.supplies(name))


def as_array(reply: Any) -> np.ndarray:
    """A new float64 array, (n, size) if `reply` is one action, a chunk, or a batch of one chunk."""
    if (torch := sys.modules.get("torch")) and isinstance(reply, torch.Tensor):
        reply = reply.detach().cpu().double().numpy()
    array = np.array(reply, np.float64, ndmin=2)
    return array[0] if array.ndim == 3 and len(array) == 1 else array


def as_choice(reply: Any) -> np.ndarray | Finish:
    """A finish, or a copy of the actions: a policy may write its next chunk into the same array."""
    return reply if isinstance(reply, Finish) else as_array(reply)


def _do_nothing(argument: object) -> None:
    pass


def _signature(method: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(method)
    except (TypeError, ValueError):  # There is no such method, or it is compiled code.
        return None


def _takes_seed_by_name(reset: Any) -> bool:
    """Whether it is like Gymnasium's `reset(*, seed=None)`."""
    seed = signature.parameters.get("seed") if (signature := _signature(reset)) else None
    return seed is not None and seed.kind is seed.KEYWORD_ONLY


def _check_signatures(given: object, act: Callable[[Observation], Any]) -> None:
    for name, argument in ARGUMENTS.items():
        method = act if name == "act" else getattr(given, name, None)
        if (signature := _signature(method)) is None:
            continue
        by_name = name == "reset" and _takes_seed_by_name(method)
        try:
            (taken_as,) = (signature.bind(seed=0) if by_name else signature.bind(0)).arguments
        except TypeError:
            taken_as = None
        # Other harnesses hand `reset` the task's sentence, so its argument's name must agree.
        if taken_as is None or (name == "reset" and not SEED_NAMES.search(taken_as)):
            raise InputError(
                f"The policy has {name}{signature}, but galahad calls {name}({argument}). Write "
                f"`def {name}(self, {argument}):`, without self for a function. The sentence is "
                "observation.instruction, and may change at any query."
            )


class Completed:
    """Supplies the methods that `given` lacks. Whatever else it has, such as `traits`, shows.

    Its members are copied, since protocols look for theirs without running `__getattr__`.
    """

    def __init__(self, given: object, act: Callable[[Observation], Any]) -> None:
        self.act, self.given = act, given
        self.reset: Callable[..., None] = _do_nothing
        self.notify: Callable[..., None] = _do_nothing
        self._copy(given, *EPISODE_METHODS, *OTHER_MEMBERS)

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        given = self.given
        serving = given.prepare(contract, normalizer) if isinstance(given, Prepares) else Serving()
        self._copy(given, *EPISODE_METHODS, *OTHER_MEMBERS)  # It may know its `traits` only now.
        if isinstance(given, HasSlots) and not isinstance(given, Acts):
            self._copy(given.for_slot(0), *EPISODE_METHODS)  # `act_batch` uses that slot's state.
        return serving

    def supplies(self, name: str) -> bool:
        return getattr(self, name, None) is _do_nothing

    def _copy(self, source: object, *names: str) -> None:
        for name in names:
            if inspect.getattr_static(source, name, None) is not None:
                setattr(self, name, getattr(source, name))
        if _takes_seed_by_name(reset := self.reset):
            self.reset = lambda seed: reset(seed=seed)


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
