"""One episode of a diagnosis: what is asked of the worker, and what comes back."""

from dataclasses import dataclass

import numpy as np

from galahad.diagnosis.progress import Patience
from galahad.records.schema import Episode, Stage
from galahad.sim.contract import Contract


@dataclass(frozen=True)
class Order:
    contract: Contract
    episode: Episode
    patience: Patience
    most_queries: int


@dataclass(frozen=True)
class Trial:
    stage: Stage | None
    """None for an error."""
    error: str | None
    is_fatal: bool
    """Whether the error would have stopped a run."""
    ending: str
    """A row's `end_reason`, or STALLED or OUT_OF_QUERIES."""
    curve: list[float]
    """See `ProgressMeter`."""
    queries: int
    instruction: str
    inputs_read: frozenset[str]
    """Among "agentview", "wrist" and "state"."""
    actions: np.ndarray
    """(n, 7), as the simulator got them."""
    own_actions: np.ndarray
    """(m, 7 or 10), as the policy gave them, without those beyond the contract's chunk."""
    longest_reply: int

    @property
    def succeeded(self) -> bool:
        return self.stage == "placed"


STALLED, OUT_OF_QUERIES = "stalled", "out_of_queries"


@dataclass(frozen=True)
class FirstSight:
    """What a policy gets at the first step. Images are (size, size, 3) uint8, by camera."""

    images: dict[str, np.ndarray]
    usual_images: dict[str, np.ndarray]
    """As LIBERO's usual training data has them."""
    state: np.ndarray | None
    """None if the policy's model is sent none."""
