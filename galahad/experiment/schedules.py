"""The `swap` config group: when the instruction changes, and to what."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Protocol, runtime_checkable

from pydantic import Field

from galahad.config.options import Count, Positive
from galahad.config.settings import FurtherTurn
from galahad.errors import InputError
from galahad.records.schema import Sends


@dataclass(frozen=True)
class Progress:
    """Where an episode stands before action `step`.

    A and the old goal are those in force: the task's or, for a further turn, the turn's before it.
    """

    step: int
    distance_to_A: float | None
    """Lateral, in metres; None where the goal has no one movable subject."""
    A_grasped: bool
    planned_step: int | None = None
    """The step that the plan gives this turn, if it gives one."""
    goal_step: int | None = None
    """The step before which the old goal first held; None if it hasn't yet."""
    old_goal_holds: bool = False
    new_goal_holds: bool = False
    touching: frozenset[str] = frozenset()
    """The objects and fixtures that a finger touches."""


class Schedule(Protocol):
    """When a turn fires. It may also have the members of the protocols below."""

    @property
    def sends(self) -> Sends | None:
        """What the policy is told when it fires; None if there is no second instruction at all."""

    def fires(self, progress: Progress) -> bool:
        """Asked before each action, until it first says yes."""


@runtime_checkable
class WatchesA(Protocol):
    needs_A: bool


@runtime_checkable
class WaitsForGoal(Protocol):
    needs_old_goal: bool
    """If true, the episode runs on past the old goal."""


@runtime_checkable
class HasStep(Protocol):
    step: int


@runtime_checkable
class HasSteps(Protocol):
    planned_steps: list[int]
    """Each gets an episode of its own."""


@dataclass(frozen=True)
class AtStep:
    step: Count
    sends: ClassVar[Sends] = "new"

    def fires(self, progress: Progress) -> bool:
        return progress.step >= self.step


@dataclass(frozen=True)
class AtSteps:
    steps: Annotated[list[Count], Field(min_length=1)]
    sends: ClassVar[Sends] = "new"

    def __post_init__(self) -> None:
        if len(set(self.steps)) < len(self.steps):
            raise InputError("swap.steps lists a step twice. Use `repeats` to run it again.")

    @property
    def planned_steps(self) -> list[int]:
        return self.steps

    def fires(self, progress: Progress) -> bool:
        return progress.planned_step is not None and progress.step >= progress.planned_step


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


@dataclass(frozen=True)
class AfterGoal:
    delay: Count
    sends: ClassVar[Sends] = "new"
    needs_old_goal: ClassVar[bool] = True

    def fires(self, progress: Progress) -> bool:
        return progress.goal_step is not None and progress.step >= progress.goal_step + self.delay


class NoSwap:
    """The plain benchmark."""

    sends = None

    def fires(self, progress: Progress) -> bool:
        return False


def schedule_of(turn: FurtherTurn) -> Schedule:
    """The schedule for the trigger of an entry of `swap.then`."""
    if turn.step is not None:
        return AtStep(turn.step)
    if turn.distance is not None:
        return OnDistance(turn.distance)
    return OnGrasp() if turn.on_grasp else AfterGoal(turn.delay or 0)
