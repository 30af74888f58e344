"""A user's policy that calls a `LoadedPolicy`, and so needs its contract, traits and events."""

import dis
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from galahad.errors import InputError
from galahad.policies.adapting import Acts, Completed, as_policy, has_method
from galahad.policies.base import AdaptsToLatency, Policy, Prepares, Serving, traits_of
from galahad.policies.in_memory import name_of
from galahad.policies.loaded import LoadedPolicy
from galahad.records.hashing import hash_value
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

INHERITED = ("queued_actions", "belief", "end_episode", "max_seconds", "reads_depth")
"""A wrapper that lacks one of these has that of the policy which it wraps."""


def loaded_in(policy: object) -> LoadedPolicy | None:
    """`policy` if it is a loaded one, else the one that it wraps, also through other wrappers."""
    found: dict[int, object] = {}
    waiting = [policy]
    while waiting:
        if id(each := waiting.pop()) in found:
            continue
        found[id(each)] = each
        if not isinstance(each, LoadedPolicy):
            waiting += [held for held in _held_by(each) if _has_act(held)]
    loaded = [each for each in found.values() if isinstance(each, LoadedPolicy)]
    if len(loaded) > 1:
        raise InputError(
            f"{name_of(policy)} holds {len(loaded)} loaded policies "
            f"({', '.join(each.name for each in loaded)}), and a run has the contract of one."
        )
    return loaded[0] if loaded else None


def as_played(given: object) -> object:
    """What a run calls for the user's object: a loaded policy's own, or a completed wrapper."""
    if (loaded := loaded_in(given)) is None:
        return given
    return loaded.prepared if loaded is given else _Wrapper(given, loaded)


def prepare_loaded(
    given: object, loaded: LoadedPolicy, contract: Contract, normalizer: Any
) -> tuple[Policy, Serving]:
    """`given` is `loaded`, which is prepared already, or a wrapper of it."""
    loaded.driver = loaded.env_query = None
    options = hash_value([loaded.config.policy, loaded.config.normalizer])
    record = loaded.serving.record | {"loaded": {"policy": loaded.name, "options": options}}
    if given is loaded:
        return loaded.prepared, replace(loaded.serving, record=record)
    wrapper = _Wrapper(given, loaded)
    own = wrapper.prepare(contract, normalizer)
    return wrapper, Serving(
        own.record | {"wraps": record},  # The hash of the inner weights is not the wrapper's.
        own.chunk_size or loaded.serving.chunk_size,
        (f"{name_of(given)} wraps policy={loaded.name}, and has its contract.", *own.log),
        (*loaded.serving.caveats, *own.caveats),
    )


class _Wrapper(Completed):
    """The loaded policy gets every reset and event, whether or not the wrapper passes them on.

    It plays no batches, since the loaded policy has the state of one episode.
    """

    def __init__(self, given: object, loaded: LoadedPolicy) -> None:
        self.given, self._loaded, self._own = given, loaded, as_policy(given)
        self._is_fresh = False
        self._combine()

    def prepare(self, contract: Contract, normalizer: Any) -> Serving:
        own = self._own
        if (latency := self._loaded.config.latency.planned) and isinstance(own, AdaptsToLatency):
            own.use_latency(latency)
        serving = own.prepare(contract, normalizer) if isinstance(own, Prepares) else Serving()
        self._combine()
        return serving

    def supplies(self, name: str) -> bool:
        """So that a queue of the wrapper's own is still looked for."""
        return name in ("reset", "notify", "queued_actions") and not has_method(self._own, name)

    def _combine(self) -> None:
        own, inner = self._own, self._loaded.prepared
        self.act, self.reset = self._act, self._reset
        self._copy(inner, *INHERITED)
        self._copy(own, *INHERITED)
        self.notify = _both(inner.notify, own.notify)
        ours, theirs = dict(traits_of(own)), dict(traits_of(inner))
        needs_both = ("reproducible", "stateless")
        traits = {k: (min if k in needs_both else max)(ours[k], theirs[k]) for k in ours}
        self.traits = traits_of(own).model_copy(update=traits)

    def _reset(self, seed: int) -> None:
        self._loaded.prepared.reset(seed)
        self._own.reset(seed)
        self._is_fresh = True

    def _act(self, observation: Observation) -> Any:
        # The check before a run begins episodes with no reset, to see the wrapper's own state.
        if observation.step == 0 and not self._is_fresh and self.supplies("reset"):
            self._loaded.prepared.reset(observation.seed)
        self._is_fresh = False
        with self._loaded.in_run():
            return self._own.act(observation)


def _both(first: Callable[[Any], None], second: Callable[[Any], None]) -> Callable[[Any], None]:
    def call(argument: Any) -> None:
        first(argument)
        second(argument)

    return call


def _has_act(value: object) -> bool:
    return not isinstance(value, type) and not inspect.ismodule(value) and isinstance(value, Acts)


def _held_by(policy: object) -> Iterator[object]:
    """Its attributes, and the outer variables that its function reads. A method is its object."""
    held: list[Any] = [policy] if inspect.ismethod(policy) else []
    if isinstance(policy, functools.partial):
        held += [*policy.args, *policy.keywords.values(), *_held_by(policy.func)]
    held += [value for _, value in inspect.getmembers_static(policy) if not inspect.isclass(value)]
    function = getattr(
        policy, "act", policy if inspect.isroutine(policy) else type(policy).__call__
    )
    with suppress(TypeError, ValueError):  # It is no Python function, or a cell is empty.
        variables = inspect.getclosurevars(function)
        # That also takes `self.policy` for a read of the global `policy`.
        read = {op.argval for op in dis.get_instructions(function) if op.opname == "LOAD_GLOBAL"}
        held += [value for name, value in variables.globals.items() if name in read]
        held += [*variables.nonlocals.values(), *(function.__defaults__ or ())]
    return (value.__self__ if inspect.ismethod(value) else value for value in held)
