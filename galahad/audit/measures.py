"""The settings that the audit judges by, and its own measures of a trace. Lengths are metres."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import yaml

from galahad.config import CONF_DIR
from galahad.records.episode import Trace


@functools.cache
def own_options(group: str) -> dict[str, str]:
    """The name of each of our options in conf/, by the `_target_` that a config has for it."""
    paths = (CONF_DIR / group).glob("*.yaml")
    options = {path.stem: yaml.safe_load(path.read_bytes()) for path in paths}
    # An option that also sets keys of other groups has its own under its group's name.
    return {values.get(group, values)["_target_"]: name for name, values in options.items()}


DETECTORS = own_options("detector")


@dataclass(frozen=True)
class ScoringRules:
    """The part of a run's config that its scores depend on."""

    detector: dict[str, Any]
    swap: dict[str, Any]
    near: float
    lift: float
    approach_steps: int
    approach_gain: float
    drop: float = 0.03
    rest: float = 0.01
    halt_steps: int = 20
    put_back: float = 0.03
    tilt: float = 15.0
    watch_steps: int = 100

    @property
    def detector_name(self) -> str | None:
        """None for a user's own detector."""
        return DETECTORS.get(self.detector["_target_"])

    @property
    def schedule_name(self) -> str | None:
        """None for a user's own schedule."""
        return own_options("swap").get(self.swap["_target_"])


def first_step(held: np.ndarray) -> int | None:
    """The index of the first action after which a goal held."""
    return next((step for step, holds in enumerate(held[1:]) if holds), None)


def lateral(first: np.ndarray, second: np.ndarray) -> float:
    return math.dist(first[:2], second[:2])


def gaps(trace: Trace, name: str) -> list[float]:
    """The lateral distance from the hand to an object, at each row."""
    return [lateral(*pair) for pair in zip(trace.eef, trace.path_of(name), strict=True)]


def rises(trace: Trace, name: str) -> list[float]:
    heights = trace.path_of(name)[:, 2].tolist()
    return [height - heights[0] for height in heights]


def fingers_on(trace: Trace, name: str) -> list[int]:
    """How many fingers touch a body, at each row."""
    return trace.finger_contact[:, trace.body_index(name)].sum(axis=1).tolist()


def new_fingers_on(trace: Trace, name: str, since: int) -> list[int]:
    """As `fingers_on`, with 0 before `since` and until a contact of that time has ended."""
    fingers, begin = fingers_on(trace, name), since
    if since and any(fingers[max(since - 2, 0) : since + 1]):
        while any(fingers[begin : begin + 3]):
            begin += 1
    return [count if row >= begin else 0 for row, count in enumerate(fingers)]


def grasp_begins(trace: Trace, name: str, rows: slice, lift: float) -> bool:
    was_free = False
    for rise, fingers in zip(rises(trace, name)[rows], fingers_on(trace, name)[rows], strict=True):
        if was_free and rise >= lift and fingers == 2:
            return True
        was_free = was_free or rise < lift or fingers == 0
    return False
