"""The content of a task that isn't LIBERO's, in a form that can go to a worker or a run folder."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

HASH_LENGTH = 12
NO_STATES = np.empty((0, 0))


@dataclass(frozen=True, eq=False)
class TaskFiles:
    bddl: str
    states: np.ndarray
    """(trials, 1 + nq + nv). It has no rows where the task came with none, until they are drawn."""
    bddl_path: Path
    init_path: Path
    """Where these were read, for messages. The files may be gone, or on another machine."""
    drawn_from: int | None = None
    """The seed, if the states were drawn."""
    rejected: int = 0
    """How many drawn layouts were passed over."""

    @cached_property
    def record(self) -> dict[str, str]:
        """The manifest's entry. Comments, spacing and the init file's format change no hash."""
        words = re.findall(r"[()]|[^\s()]+", re.sub(r";[^\r\n]*", "", self.bddl))
        numbers = f"{self.states.shape}".encode() + self.states.astype("<f8").tobytes()
        entry = {"problem": _sha256(" ".join(words).encode()), "states": _sha256(numbers)}
        if self.drawn_from is not None:
            entry |= {"drawn_from": str(self.drawn_from), "rejected": str(self.rejected)}
        return entry

    @property
    def task_hash(self) -> str:
        """What tells an edited task from the original. Drawn states follow from the seed."""
        states = self.record["states"] if self.drawn_from is None else "drawn"
        return _sha256(f"{self.record['problem']} {states}".encode())[:HASH_LENGTH]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
