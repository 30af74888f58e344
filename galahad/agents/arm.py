"""Motion primitives, as generators of LIBERO's 7-D actions. They read proprioception alone."""

from collections.abc import Callable, Generator

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.agents.events import EventQueue, RequestFailed
from galahad.policies.base import Finish
from galahad.sim.observation import Observation

type Steps[Result] = Generator[np.ndarray | Finish, None, Result]
"""Yields what `act` returns, and is resumed in the next `act`."""

GRIPPER_DOWN = (1.0, 0.0, 0.0, 0.0)
OPEN, CLOSE = -1.0, 1.0

METRES_PER_UNIT, RADIANS_PER_UNIT = 0.05, 0.5  # The scales of LIBERO's controller.
GAIN, DAMPING, TURN_GAIN = 5.0, 5.0, 3.0
MAX_TURN_ACTION = 0.4
TURN_TOLERANCE = np.radians(3)
METRES_PER_RADIAN = 0.1  # Weighs turning against travel when judging progress.
MIN_PROGRESS, PATIENCE = 0.001, 10  # A move that gains less in this many steps is blocked.
MIN_FINGER_STEPS, MAX_FINGER_STEPS = 10, 25  # The command itself takes 8 steps to reverse.
FINGERS_AT_REST = 0.0008  # Metres a step.


class ArmController:
    def __init__(self, observe: Callable[[], Observation], events: EventQueue) -> None:
        self._observe, self._events = observe, events
        self._grip = OPEN
        self._previous_position = self.position
        self._stop()

    @property
    def position(self) -> np.ndarray:
        return self._observe().robot.eef_pos

    @property
    def width(self) -> float:
        return float(np.subtract(*self._observe().robot.gripper_qpos))

    @property
    def closing(self) -> bool:
        return self._grip == CLOSE

    def move(
        self, position: np.ndarray, rotation: Rotation | None, speed: float, tolerance: float
    ) -> Steps[None]:
        """Go to a pose in a straight line. With no rotation, keep the last one asked for."""
        self._goal_position = position
        if rotation is not None:
            self._goal_rotation = rotation
        offset = position - self.position
        heading = offset / max(float(np.linalg.norm(offset)), 1e-9)
        best, idle = np.inf, 0
        while True:
            distance, angle = (float(np.linalg.norm(error)) for error in self._errors())
            if distance <= tolerance and angle <= TURN_TOLERANCE:
                return
            remaining = distance + METRES_PER_RADIAN * angle
            best, idle = (remaining, 0) if remaining < best - MIN_PROGRESS else (best, idle + 1)
            if idle >= PATIENCE:
                raise self._blocked(distance, float(np.degrees(angle)))
            yield from self._step(heading, speed)

    def turn(self, by: Rotation) -> Steps[None]:
        yield from self.move(self._goal_position, by * self._goal_rotation, 1.0, tolerance=0.01)

    def work_gripper(self, command: float) -> Steps[None]:
        """Open or close until the fingers rest. The command lasts until the next one."""
        earlier, self._grip = self._grip, command
        start = self._observe().step
        try:
            for count in range(1, MAX_FINGER_STEPS + 1):
                before = self.width
                yield from self._step(np.zeros(3))
                if count >= MIN_FINGER_STEPS and abs(self.width - before) < FINGERS_AT_REST:
                    return
        except RequestFailed:
            if self._observe().step == start:  # Refuted before its first action was taken.
                self._grip = earlier
            raise

    def wait(self, steps: int) -> Steps[None]:
        for _ in range(steps):
            yield from self._step(np.zeros(3))

    def _step(self, heading: np.ndarray, speed: float = 1.0) -> Steps[None]:
        """Only the part along `heading` is slowed, so that a drift off the line is undone."""
        offset, turn = self._errors()
        velocity, self._previous_position = self.position - self._previous_position, self.position
        push = (GAIN * offset - DAMPING * velocity) / METRES_PER_UNIT
        along = (push @ heading) * heading
        travel = np.clip(_capped(along, speed) + push - along, -1, 1)
        spin = _capped(TURN_GAIN * turn / RADIANS_PER_UNIT, speed * MAX_TURN_ACTION)
        yield np.array([[*travel, *spin, self._grip]])
        try:
            self._events.interrupt(self._observe().step)
        except RequestFailed:
            self._stop()
            raise

    def _errors(self) -> tuple[np.ndarray, np.ndarray]:
        """What is left to go: an offset and a rotation vector, in the world frame."""
        rotation = Rotation.from_quat(self._observe().robot.eef_quat)
        turn = (self._goal_rotation * rotation.inv()).as_rotvec()
        return self._goal_position - self.position, turn

    def _stop(self) -> None:
        self._goal_position = self.position
        self._goal_rotation = Rotation.from_quat(self._observe().robot.eef_quat)

    def _blocked(self, distance: float, degrees: float) -> RequestFailed:
        asked, reached = self._goal_position, self.position
        self._stop()
        return RequestFailed(
            "blocked",
            f"The hand was sent to {asked.round(3).tolist()} and stopped at "
            f"{reached.round(3).tolist()}, {distance:.3f} m and {degrees:.0f} degrees off. "
            "Something is in the way, or the pose is out of reach.",
            asked=asked,
            reached=reached,
            distance=distance,
            degrees=degrees,
        )


def _capped(action: np.ndarray, limit: float) -> np.ndarray:
    """Scaled as a whole, since clipping each part would bend the path."""
    return action * limit / max(limit, float(np.abs(action).max()))
