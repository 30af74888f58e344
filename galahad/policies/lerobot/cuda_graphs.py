"""Find a policy's captured CUDA graphs, which can't be copied."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch


def captures(value: Any, seen: set[int]) -> Iterator[Any]:
    """Each CUDA graph in `value`, or the object that keeps one with the tensors that it reads.

    A copy of the policy has None for each, as before its first inference, and captures its own.
    Sharing a graph would not do: it would go on reading the original's tensors.
    """
    if id(value) in seen:
        return
    seen.add(id(value))
    parts = _parts(value)
    keeps_one = any(isinstance(each, torch.cuda.CUDAGraph) for each in (value, *parts))
    if keeps_one and not isinstance(value, torch.nn.Module):
        yield value
    else:
        for each in parts:
            yield from captures(each, seen)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, type | ModuleType):  # A deep copy doesn't enter these.
        return []
    return list(getattr(value, "__dict__", {}).values())
