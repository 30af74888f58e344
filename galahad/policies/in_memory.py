"""What a record can say of a policy that is an object of the caller's. It never imports torch."""

import contextlib
import dis
import functools
import hashlib
import inspect
import pickle
import random
import sys
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import CodeType, FunctionType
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
    fingerprint: str | None
    """Text that differs whenever the weights do, for a model that isn't torch's."""


@runtime_checkable
class _Array(Protocol):
    """NumPy's, torch's and JAX's."""

    def __dlpack__(self) -> Any: ...


def name_of(policy: object) -> str:
    """Such as "__main__.Net": the object's class, or the function."""
    while isinstance(policy, functools.partial):
        policy = policy.func
    named = policy if inspect.isroutine(policy) else type(policy)
    return f"{named.__module__}.{named.__qualname__}"


def with_identity(serving: Serving, policy: object) -> Serving:
    """`serving`, with the policy's `class` and a fingerprint of its `weights` in the record."""
    found = list(_holdings(policy, SEARCH_DEPTH, {})) if "torch" in sys.modules else []
    caveats = list(serving.caveats)
    modules = [each for each in found if _is_module(each)]
    tensors = [each for module in modules for each in module.state_dict().items()]
    tensors += [("", each) for each in found if _is_parameter(each)]
    if (stated := _stated_fingerprint(policy)) is not None:
        weights = f"stated:{stated}"
    elif tensors:
        weights = f"sha256:{_hash_tensors(tensors)}"
        # They may be an episode's state, so a hash of them would refuse a rightful resume.
        if not all(_is_module(each) or _is_parameter(each) for each in found):
            caveats.append(
                f"{name_of(policy)} has arrays outside its torch modules, which its fingerprint "
                "doesn't cover. If they differ between checkpoints, give the policy a "
                "`fingerprint` attribute."
            )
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

    def changed(self) -> set[int]:
        """The generators, by their place in a fixed order, that were seeded or drawn from."""
        return {index for index, _ in set(enumerate(self._states())) - set(enumerate(self._marked))}

    def _states(self) -> list[bytes]:
        states = [random.getstate(), np.random.get_state()]  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
            states += [each.numpy() for each in (torch.get_rng_state(), *on_gpus)]
        return [pickle.dumps(state) for state in states]


def _stated_fingerprint(policy: object) -> str | None:
    stated: object = policy.fingerprint if isinstance(policy, HasFingerprint) else None
    # The text of a method, or of a large array, would be the same for every checkpoint.
    if stated is None or (isinstance(stated, str) and stated):
        return stated
    raise InputError(
        f"{name_of(policy)}.fingerprint must be text that changes with the weights, "
        f"not {stated!r:.60}."
    )


def _is_module(thing: object) -> bool:
    return isinstance(thing, sys.modules["torch"].nn.Module)


def _is_parameter(thing: object) -> bool:
    torch = sys.modules["torch"]
    if not isinstance(thing, torch.Tensor):
        return False
    return isinstance(thing, torch.nn.Parameter) or (thing.requires_grad and thing.is_leaf)


def _holdings(thing: Any, depth: int, seen: dict[int, object]) -> Iterator[Any]:
    """Torch modules, and the arrays outside them.

    `seen` keeps what it has seen alive, so that no id is used twice.
    """
    if id(thing) in seen or inspect.ismodule(thing) or inspect.isclass(thing):
        return
    seen[id(thing)] = thing
    if isinstance(thing, _Array):
        yield thing
        return
    if _is_module(thing):
        yield thing
        # It may also use a model that it hasn't registered, so the search goes on.
        registered = (*thing.modules(), *thing.parameters(), *thing.buffers())
        seen.update({id(each): each for each in registered})
    if depth:
        for part in _parts(thing):
            yield from _holdings(part, depth - 1, seen)


def _parts(thing: object) -> list[object]:
    if isinstance(thing, Mapping | list | tuple):
        values = thing.values() if isinstance(thing, Mapping) else thing
        return list(values) if len(thing) <= LONGEST_SEARCHED else []
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if inspect.ismethod(thing):
        return [thing.__self__, thing.__func__]
    if inspect.isfunction(thing):
        return [*_variables_of(thing), *(thing.__defaults__ or ())]
    # A method may use a model that is a global of the user's script.
    names = ("act", "act_batch", "forward", "__call__")
    methods = [inspect.getattr_static(type(thing), name, None) for name in names]
    return [*getattr(thing, "__dict__", {}).values(), *filter(inspect.isfunction, methods)]


def _variables_of(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # It has not been assigned yet.
            yield cell.cell_contents
    yield from map(function.__globals__.get, _global_names(function.__code__))


def _global_names(code: CodeType) -> Iterator[str]:
    """Also those in its lambdas and generator expressions, which `inspect` leaves out."""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval
        elif isinstance(instruction.argval, CodeType):
            yield from _global_names(instruction.argval)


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
