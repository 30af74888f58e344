"""What a record can say of a policy that is an object of the caller's."""

import functools
import inspect
import uuid
from dataclasses import replace
from typing import Protocol, runtime_checkable

from galahad.errors import InputError
from galahad.policies.base import Serving
from galahad.records.weights import STATED, UNKNOWN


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
    """Text that differs whenever the weights do, or anything else that decides its actions."""


def name_of(policy: object) -> str:
    """Such as "__main__.Net": the object's class, or the function."""
    while isinstance(policy, functools.partial):
        policy = policy.func
    named = policy if inspect.isroutine(policy) else type(policy)
    return f"{named.__module__}.{named.__qualname__}"


def with_identity(serving: Serving, policy: object) -> Serving:
    """`serving`, with the policy's `class` and what it declares of its `weights` in the record."""
    record = {"weights": UNKNOWN + uuid.uuid4().hex[:12]} | serving.record
    if (stated := _stated_fingerprint(policy)) is not None:
        record["weights"] = STATED + stated
    return replace(serving, record=record | {"class": name_of(policy)})


def _stated_fingerprint(policy: object) -> str | None:
    owner = policy.__self__ if inspect.ismethod(policy) else policy
    stated: object = owner.fingerprint if isinstance(owner, HasFingerprint) else None
    # The text of a method, or of a large array, would be the same for every checkpoint.
    if stated is None or (isinstance(stated, str) and stated):
        return stated
    raise InputError(
        f"{name_of(policy)}.fingerprint must be text that changes with the weights, "
        f"not {stated!r:.60}."
    )
