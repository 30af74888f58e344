"""How late an episode's replies come, and what runs in the meantime."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

STEP_MS = 50
"""LIBERO takes 20 steps a second."""
LatencyMode = Literal["hold", "stale", "skip", "rtc"]


def steps_of(ms: float) -> int:
    """Rounded up, since a reply can't run before it has come."""
    return math.ceil(ms / STEP_MS)


class Latency(BaseModel):
    """A delay as the plan stores it. An episode without a delay has none, whatever the mode."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    steps: int = Field(gt=0)
    """The reply to a query at step t can first run at step t + `steps`."""
    mode: LatencyMode

    @property
    def words(self) -> str:
        return f"replies {self.steps} step{'s' * (self.steps > 1)} late ({self.mode})"

    @property
    def skipped(self) -> int:
        """How many of a late reply's first actions are left out."""
        return self.steps if self.mode in ("skip", "rtc") else 0

    def horizon(self, chunk_size: int) -> int:
        """How many actions a reply needs, for the hand to rest no more than the mode says."""
        return chunk_size if self.mode == "hold" else max(chunk_size, self.skipped) + self.steps
