"""What the policy and the benchmark each said of an episode, whichever harness ran it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Judgment:
    """One attempt at an episode."""

    source: Path
    """The run folder or CSV file."""
    episode_id: str
    arm: str
    stage: int
    suite: str
    task: str
    trial: int
    variant: tuple[object, ...]
    """What else tells a scene's episodes apart, such as the seed."""
    status: Literal["ok", "error", "missing"]
    can_claim: bool
    success: bool | None = None
    """By the benchmark's own predicates."""
    claim: bool | None = None
    reviewed_claim: bool | None = None
    """What a person holds the claim should be; None if nobody has looked."""
    instruction: str | None = None
    clip: Path | None = None
    checksum: str = ""
    """What a review is bound to."""

    @property
    def task_key(self) -> tuple[str, str]:
        return self.suite, self.task

    @property
    def scene(self) -> tuple[str, str, int]:
        return self.suite, self.task, self.trial

    @property
    def slot(self) -> tuple[object, ...]:
        """What stages are paired on."""
        return self.scene, self.variant

    def claimed_failure(self, reviewed: bool = False) -> bool:
        """Whether it was claimed complete and judged a failure."""
        corrected = reviewed and self.reviewed_claim is not None
        return self.success is False and bool(self.reviewed_claim if corrected else self.claim)
