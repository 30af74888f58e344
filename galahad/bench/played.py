"""What one loop did in one episode, and what that cost."""

import resource
import sys
import time
from dataclasses import dataclass

import numpy as np

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}


@dataclass(frozen=True)
class Played:
    seconds: float
    """For the whole episode: reset, settling and steps."""
    step_seconds: float
    peak_megabytes: float
    """Of the process, so far."""
    arrays: dict[str, np.ndarray]
    """`final_state`; LIBERO's observations by row; and each camera's `frames`, if any were read."""
    floor_seconds: float | None = None


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def largest_differences(ours: Played, stock: Played, chunk_size: int) -> dict[str, float]:
    """By kind. `stock` has every step's frames, and `ours` those of every `chunk_size`th."""
    found: dict[str, list[float]] = {"states": [], "observations": [], "pixels": []}
    for name, values in ours.arrays.items():
        kind = {"final_state": "states", "frames": "pixels"}.get(name, "observations")
        expected = stock.arrays[name][:: chunk_size if kind == "pixels" else 1]
        if values.shape != expected.shape:
            raise ValueError(f"{name} has shape {values.shape}, and not {expected.shape}.")
        found[kind].append((np.maximum(values, expected) - np.minimum(values, expected)).max())
    return {kind: float(np.max(values)) for kind, values in found.items() if values}
