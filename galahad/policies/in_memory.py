"""What a record can say of a policy that is an object of the caller's. It never imports torch."""

import functools
import hashlib
import inspect
import pickle
import random
import sys
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from galahad.errors import InputError
from galahad.policies.base import Serving

IN_MEMORY = f"{__name__}.InMemory"
UNKNOWN = "unknown:"
SEARCH_DEPTH = 4
"""How many attributes, items or closures deep a torch module is looked for."""
LONGEST_SEARCHED = 100
"""A longer list or dict holds data, and no models."""


class InMemory:
    """Stands for the object in a config, which can't hold one."""

    def __init__(self, name: str | None) -> None:
        raise InputError(
            f"The policy is {name or 'an object'} in a Python program's memory, which no record "
            "holds. Pass it in Python: galahad.evaluate(policy), galahad.resume(folder, policy) "
            "or galahad.reproduce(pin, policy)."
        )


@runtime_checkable
class HasFingerprint(Protocol):
    fingerprint: str
    """Text that differs whenever the weights do, for a model that isn't torch's."""


def name_of(policy: object) -> str:
    """Such as "__main__.Net": the object's class, or the function."""
    while isinstance(policy, functools.partial):
        policy = policy.func
    named = policy if inspect.isroutine(policy) else type(policy)
    return f"{named.__module__}.{named.__qualname__}"


def with_identity(serving: Serving, policy: object) -> Serving:
    """`serving`, with the policy's `class` and a fingerprint of its `weights` in the record."""
    modules, caveats = list(_torch_modules(policy, SEARCH_DEPTH, {})), list(serving.caveats)
    if isinstance(policy, HasFingerprint):
        weights = f"stated:{policy.fingerprint}"
    elif tensors := [each for module in modules for each in module.state_dict().items()]:
        weights = f"sha256:{_hash_tensors(tensors)}"
    else:
        weights = UNKNOWN + uuid.uuid4().hex[:12]
        caveats.append(
            f"{name_of(policy)} has no torch weights to fingerprint, so this run is never pooled "
            "with another. To pool runs, give the policy a `fingerprint` attribute."
        )
    if any(_changes_in_training(layer) for module in modules for layer in module.modules()):
        caveats.append("The model has dropout or batch norm in training mode. Call model.eval().")
    record = serving.record | {"class": name_of(policy), "weights": weights}
    return replace(serving, record=record, caveats=tuple(caveats))


class GlobalRandomness:
    """The global generators of Python, NumPy and torch, against their state at the last `mark`."""

    def __init__(self) -> None:
        self.mark()

    def mark(self) -> None:
        self._marked = self._states()

    def has_changed(self) -> bool:
        return self._states() != self._marked

    def _states(self) -> bytes:
        states = [random.getstate(), np.random.get_state()]  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
            states += [each.numpy() for each in (torch.get_rng_state(), *on_gpus)]
        return pickle.dumps(states)


def _torch_modules(thing: object, depth: int, seen: dict[int, object]) -> Iterator[Any]:
    """`seen` keeps what it has seen alive, so that no id is used twice."""
    torch = sys.modules.get("torch")
    if torch is None or id(thing) in seen or inspect.ismodule(thing) or inspect.isclass(thing):
        return
    seen[id(thing)] = thing
    if isinstance(thing, torch.nn.Module):
        yield thing
    elif depth:
        for part in _parts(thing):
            yield from _torch_modules(part, depth - 1, seen)


def _parts(thing: object) -> list[object]:
    if isinstance(thing, Mapping | list | tuple):
        values = thing.values() if isinstance(thing, Mapping) else thing
        return list(values) if len(thing) <= LONGEST_SEARCHED else []
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.ismethod(thing):
        return [thing.__self__, thing.__func__]
    if inspect.isfunction(thing):
        named = inspect.getclosurevars(thing)
        return [*named.nonlocals.values(), *named.globals.values(), *(thing.__defaults__ or ())]
    # A method may use a model that is a global of the user's script.
    methods = [vars(type(thing)).get(name) for name in ("act", "act_batch", "__call__")]
    return [*getattr(thing, "__dict__", {}).values(), *filter(None, methods)]


def _hash_tensors(tensors: list[tuple[str, Any]]) -> str:
    torch, digest = sys.modules["torch"], hashlib.sha256()
    for name, value in tensors:
        if isinstance(value, torch.Tensor):
            digest.update(f"{name} {value.dtype} {tuple(value.shape)}".encode())
            value = value.dequantize() if value.is_quantized else value
            digest.update(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
        else:
            digest.update(pickle.dumps((name, value)))
    return digest.hexdigest()


def _changes_in_training(layer: Any) -> bool:
    nn = sys.modules["torch"].nn
    drops = isinstance(layer, nn.modules.dropout._DropoutNd) and layer.p > 0
    return bool(layer.training and (drops or isinstance(layer, nn.modules.batchnorm._BatchNorm)))
