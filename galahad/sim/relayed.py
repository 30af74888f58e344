"""An observation in another process than its world. What is costly is fetched when it is read."""

from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from galahad.sim.observation import Observation, Thing, moved_on
from galahad.sim.stopwatch import timed
from galahad.sim.world import Calibration, RobotState

type Fetch = Callable[[Callable[[Observation], Any]], Any]
"""Applies a function to the observation in the worker, and gives its result."""


class RelayedObservation:
    """Made in the worker and sent. It can fetch while `fetch` is set."""

    def __init__(self, live: Observation, cameras: Iterable[str] = ()) -> None:
        self.instruction, self.step = live.instruction, live.step
        self.chunk_size, self.max_steps = live.chunk_size, live.max_steps
        self.seed, self.slot, self.body_names = live.seed, live.slot, live.body_names
        # Lists are sent several times as fast as small arrays.
        self._state = live.state.tolist()
        self._robot = [array.tolist() for array in vars(live.robot).values()]
        self._images = {camera: live.image(camera) for camera in cameras}
        self.cameras_read: set[str] = set()
        self.fetch: Fetch | None = None

    @property
    def state(self) -> np.ndarray:
        return np.array(self._state)

    @property
    def robot(self) -> RobotState:
        return RobotState(*map(np.array, self._robot))

    @property
    def state_hash(self) -> str:
        return self._read(attrgetter("state_hash"))

    @cached_property
    def things(self) -> dict[str, Thing]:
        return self._read(attrgetter("things"))

    def image(self, camera: str) -> np.ndarray:
        if camera not in self._images:
            self._images[camera] = self._read(methodcaller("image", camera))
        self.cameras_read.add(camera)
        # Ray lends its own memory, which no one may write to.
        self._images[camera] = np.require(self._images[camera], requirements="W")
        return self._images[camera]

    def rgb(self, camera: str, size: int) -> np.ndarray:
        return self._read(methodcaller("rgb", camera, size))

    def depth(self, camera: str, size: int) -> np.ndarray:
        return self._read(methodcaller("depth", camera, size))

    def mask(self, name: str, camera: str, size: int) -> np.ndarray:
        return self._read(methodcaller("mask", name, camera, size))

    def calibration(self, camera: str, size: int) -> Calibration:
        return self._read(methodcaller("calibration", camera, size))

    @timed("waiting")
    def _read[Value](self, reading: Callable[[Observation], Value]) -> Value:
        if self.fetch is None:
            raise moved_on(self.step)
        value: Value = self.fetch(reading)
        return value
