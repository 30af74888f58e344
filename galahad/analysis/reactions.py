"""A number that an episode may lack, such as `steps_to_turn`, over a group's episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from galahad.analysis.groups import EpisodeGroup

MEASURES = {"switch": "steps_to_turn", "turns": "steps_to_turn", "stop": "travel_after_swap"}
"""By the kind of group, the field of a row that says how promptly the policy reacted."""


@dataclass(frozen=True)
class Quartiles:
    """They are None if no episode has a value."""

    low: float | None
    median: float | None
    high: float | None
    n: int
    left_out: int
    """The episodes with no value, for whatever reason."""

    @classmethod
    def of(cls, values: Sequence[float | None]) -> "Quartiles":
        known = [each for each in values if each is not None]
        low, median, high = np.percentile(known, [25, 50, 75]).tolist() if known else [None] * 3
        return cls(low, median, high, len(known), len(values) - len(known))


def reaction_of(group: EpisodeGroup) -> Quartiles | None:
    """Of the field that MEASURES names for it, over all its planned episodes."""
    if (name := MEASURES.get(group.kind)) is None:
        return None
    return Quartiles.of([getattr(entry.rated, name, None) for entry in group.entries])
