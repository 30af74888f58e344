"""The `detector` config group: whether a goal counts as reached."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from galahad.config.options import Positive, PositiveCount
from galahad.errors import InputError
from galahad.records.episode import Trace
from galahad.records.schema import Episode
from galahad.scoring.metrics import lateral_distance
from galahad.tasks.goals import Goal, command_of, format_goal


@dataclass(frozen=True)
class GoalTrack:
    """One goal over one episode."""

    goal: Goal
    held: np.ndarray
    """(n + 1,) bool: LIBERO's predicates at each row."""
    owners: dict[str, str]
    """The object or fixture that each of the goal's arguments is, or is a region of."""
    ended_at_once: bool
    """Whether the episode ended at the step at which this goal first held."""
    held_widely: np.ndarray | None = None
    """As `held`, with `on` accepted within `env.wide_on`; None if that wasn't set."""


class Detector(Protocol):
    name: ClassVar[str]

    def check(self, episode: Episode) -> None:
        """Raise InputError if such an episode couldn't be judged."""

    def holds(self, track: GoalTrack, trace: Trace) -> bool | None:
        """None when the trace can't tell."""


class Predicate:
    """LIBERO's own predicates held at some step."""

    name: ClassVar[str] = "predicate"

    def check(self, episode: Episode) -> None:
        pass

    def holds(self, track: GoalTrack, trace: Trace) -> bool:
        return bool(track.held.any())


class WideOn:
    """As `Predicate`, but one object may lie on another up to `env.wide_on` off its centre."""

    name: ClassVar[str] = "wide_on"

    def check(self, episode: Episode) -> None:
        if episode.wide_on is None:
            raise InputError(
                "detector=wide_on needs contacts that only a run with env.wide_on records. "
                "Run with env=resteer, or with +env.wide_on=0.1."
            )

    def holds(self, track: GoalTrack, trace: Trace) -> bool:
        assert track.held_widely is not None
        return bool(track.held_widely.any())


@dataclass(frozen=True)
class Settled:
    """The predicates hold through the last `window` steps, and the fingers have let go."""

    window: PositiveCount
    name: ClassVar[str] = "settled"

    def check(self, episode: Episode) -> None:
        if episode.post_done < self.window:
            raise InputError(
                f"detector=settled looks at the last {self.window} steps, but episodes end "
                f"{episode.post_done} after a goal holds. Run with env.post_done={self.window}."
            )

    def holds(self, track: GoalTrack, trace: Trace) -> bool | None:
        if track.ended_at_once:
            return None
        subjects = {track.owners[predicate[1]] for predicate in track.goal}
        touched = trace.finger_contact[-1, np.isin(trace.body_names, list(subjects))].any()
        return bool(track.held[-self.window :].all() and not touched)


@dataclass(frozen=True)
class Geometric:
    """Known to be wrong: it fires on an object held high above its container."""

    radius: Positive
    below: Positive
    name: ClassVar[str] = "geometric"

    def check(self, episode: Episode) -> None:
        new_goal = () if command_of(episode.new_goal) else episode.new_goal or ()
        for predicate in episode.old_goal + new_goal:
            # A table or floor, which has no place to be near, is the one kind with no number.
            if len(predicate) != 3 or not episode.owners[predicate[2]][-1].isdigit():
                raise InputError(
                    f"detector=geometric needs an object and its container, and "
                    f"{format_goal((predicate,))} in {episode.task} has no such pair."
                )

    def holds(self, track: GoalTrack, trace: Trace) -> bool:
        near = np.ones(len(track.held), bool)
        for _, subject, place in track.goal:
            path, container = trace.path_of(subject), trace.path_of(track.owners[place])
            near &= lateral_distance(path, container) < self.radius
            near &= path[:, 2] > container[:, 2] - self.below
        if near[0]:
            raise InputError(
                f"detector=geometric reads {format_goal(track.goal)} as true from the start."
            )
        return bool(near.any())
