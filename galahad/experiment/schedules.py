"""The `swap` config group: when the instruction changes, and to what."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from galahad.config.options import Count, Positive
from galahad.records.schema import Sends


@dataclass(frozen=True)
class Progress:
    """Where an episode stands before action `step`."""

    step: int
    distance_to_A: float | None
    """Lateral, in metres; None where the task has no one movable subject."""
    A_grasped: bool


class Schedule(Protocol):
    """A schedule that reads A also has `needs_A = True`, and one with a fixed step has `step`."""

    @property
    def sends(self) -> Sends | None:
        """What the policy is told when it fires; None if there is no second instruction at all."""

    def fires(self, progress: Progress) -> bool:
        """Asked before each action, until it first says yes."""


@dataclass(frozen=True)
class AtStep:
    step: Count
    sends: ClassVar[Sends] = "new"

    def fires(self, progress: Progress) -> bool:
        return progress.step >= self.step


class Hold(AtStep):
    """B is tracked from `step` on, and never asked for."""

    sends: ClassVar[Sends] = "nothing"


class Placebo(AtStep):
    """The first instruction is sent again."""

    sends: ClassVar[Sends] = "same"


class FromStart(AtStep):
    def __init__(self) -> None:
        super().__init__(step=0)


@dataclass(frozen=True)
class OnDistance:
    distance: Positive
    sends: ClassVar[Sends] = "new"
    needs_A: ClassVar[bool] = True

    def fires(self, progress: Progress) -> bool:
        return progress.distance_to_A is not None and progress.distance_to_A < self.distance


class OnGrasp:
    sends: ClassVar[Sends] = "new"
    needs_A: ClassVar[bool] = True

    def fires(self, progress: Progress) -> bool:
        return progress.A_grasped


class NoSwap:
    """The plain benchmark."""

    sends = None

    def fires(self, progress: Progress) -> bool:
        return False
