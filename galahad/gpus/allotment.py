"""The GPUs that a scheduler, or the user, gave this process through CUDA_VISIBLE_DEVICES."""

import itertools
import re
from collections.abc import Mapping, Sequence

from galahad.errors import InputError

CUDA_VARIABLE = "CUDA_VISIBLE_DEVICES"
EGL_VARIABLE = "MUJOCO_EGL_DEVICE_ID"
GPU_NAME = re.compile(r"[0-9]+|(GPU|MIG)-.+")


def allotment(environment: Mapping[str, str]) -> list[str] | None:
    """Each GPU's number, UUID or MIG name. None means all of the machine's.

    As for CUDA, the list ends at the first entry that names no GPU, such as -1.
    """
    if CUDA_VARIABLE not in environment:
        return None
    entries = (entry.strip() for entry in environment[CUDA_VARIABLE].split(","))
    return list(itertools.takewhile(GPU_NAME.fullmatch, entries))


def with_one_gpu(
    environment: Mapping[str, str], gpus: Sequence[int], worker: int
) -> dict[str, str]:
    """The environment of a worker that gets its turn of `gpus`, which count in the allotment."""
    allotted = allotment(environment)
    if allotted is not None and max(gpus) >= len(allotted):
        valid = f"Valid: {list(range(len(allotted)))}." if allotted else "Leave executor.gpus out."
        raise InputError(
            f"executor.gpus={list(gpus)} counts from 0 within {CUDA_VARIABLE}="
            f"{environment[CUDA_VARIABLE]!r}, which gives {len(allotted)} GPU(s). {valid}"
        )
    index = gpus[worker % len(gpus)]
    kept = {name: value for name, value in environment.items() if name != EGL_VARIABLE}
    return kept | {CUDA_VARIABLE: str(index) if allotted is None else allotted[index]}
