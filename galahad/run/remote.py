"""A rollout that runs in a worker while its policy is in the caller's process.

The worker pauses the rollout at each call on the policy and returns the call (`RolloutServer`).
The caller makes the call and sends the answer back (`RemoteRollout`).
"""

import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from galahad.errors import FatalError, GalahadError, Postponed, describe
from galahad.policies.base import Policy
from galahad.policies.process_state import save_generators
from galahad.run.calls import Asking, Call, Query
from galahad.sim.observation import Observation, Thing, moved_on
from galahad.sim.stopwatch import timed
from galahad.sim.world import Calibration, RobotState
from galahad.workers.base import Caller

type Reading[Value] = Callable[[Observation], Value]
"""A picklable function, which the worker applies to the live observation."""


@dataclass(frozen=True)
class Returned:
    """What a worker sends in place of a call once the generator has ended."""

    value: Any


@dataclass(frozen=True)
class Raised:
    """An answer that stands for the policy's exception, which itself may not be picklable."""

    message: str
    traceback: str
    kind: type[GalahadError]
    """It says whether the run stops, and whether the episode gets a row."""

    @classmethod
    def of(cls, error: Exception) -> "Raised":
        kind = next((k for k in (Postponed, FatalError) if isinstance(error, k)), GalahadError)
        return cls(describe(error), "".join(traceback.format_exception(error)), kind)


def answer_or_raised(call: Call, policy: Policy) -> Any:
    try:
        return call.on(policy)
    except Exception as error:
        return Raised.of(error)


class RemoteObservation:
    """An `Observation` that is made in the worker and sent, with the images of `cameras`.

    Whatever else is costly is fetched from the worker when it is read, as long as `fetch` is set.
    """

    def __init__(self, live: Observation, cameras: Iterable[str] = ()) -> None:
        self.instruction, self.step = live.instruction, live.step
        self.chunk_size, self.max_steps = live.chunk_size, live.max_steps
        self.seed, self.slot, self.body_names = live.seed, live.slot, live.body_names
        self.delay = live.delay
        self._left = None if live.actions_left is None else live.actions_left.tolist()
        # Lists are sent several times as fast as small arrays.
        self._state = live.state.tolist()
        self._robot = [array.tolist() for array in vars(live.robot).values()]
        self._images = {camera: live.image(camera) for camera in cameras}
        self.cameras_read: list[str] = []
        """In the order of reading, which a probe that draws noise could tell."""
        self.fetch: Callable[[Reading[Any]], Any] | None = None

    @property
    def state(self) -> np.ndarray:
        return np.array(self._state)

    @property
    def actions_left(self) -> np.ndarray | None:
        return None if self._left is None else np.array(self._left)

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
        if camera not in self.cameras_read:
            self.cameras_read.append(camera)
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
    def _read[Value](self, reading: Reading[Value]) -> Value:
        if self.fetch is None:
            raise moved_on(self.step)
        value: Value = self.fetch(reading)
        return value


@dataclass
class _Paused:
    generator: Asking[Any]
    observation: Observation | None = None
    """That of the last query."""
    restore_generators: Callable[[], None] | None = None
    """Puts the global random generators back as this rollout left them."""


class RolloutServer:
    """The base class of a worker's object whose rollouts a `RemoteRollout` can drive.

    It holds any number of paused rollouts, each under a `key` that the caller chooses.
    """

    def __init__(self) -> None:
        self._paused: dict[int, _Paused] = {}
        self._running: _Paused | None = None

    def rollout(self, *job: Any, **_: Any) -> Asking[Any]:
        """The generator that plays a job, by way of `Rollout.play`."""
        raise NotImplementedError

    def begin(self, key: int, *job: Any) -> Call | Returned:
        """Play as far as the first call. A rollout that had this key is abandoned."""
        if key in self._paused:
            self._paused[key].generator.close()
        self._paused[key] = _Paused(self.rollout(*job))
        return self.answer(key, None)

    @timed("physics")
    def answer(self, key: int, answer: Any, cameras: Sequence[str] = ()) -> Call | Returned:
        """Play on to the next call. If that is a query, it carries the images of `cameras`."""
        paused = self._switch_to(key)
        try:
            if isinstance(answer, Raised):
                error = answer.kind(answer.message)
                error.add_note(answer.traceback)
                call = paused.generator.throw(error)
            else:
                call = paused.generator.send(answer)
        except StopIteration as end:
            return Returned(end.value)
        if not isinstance(call, Query):
            return call
        paused.observation = call.observation
        try:
            return Query(RemoteObservation(call.observation, cameras))
        except Exception as error:  # A frame that is drawn ahead is still this episode's own.
            return self.answer(key, Raised.of(error))

    def read(self, key: int, reading: Reading[Any]) -> Any:
        observation = self._switch_to(key).observation
        assert observation is not None
        return reading(observation)

    def abandon_rollouts(self) -> None:
        while self._paused:
            self._paused.popitem()[1].generator.close()

    def _switch_to(self, key: int) -> _Paused:
        """Each rollout has the global generators to itself, since its probe may draw from them."""
        paused = self._paused[key]
        if paused is not self._running:
            if self._running is not None:
                self._running.restore_generators = save_generators()
            if paused.restore_generators is not None:
                paused.restore_generators()
            self._running = paused
        return paused


class RemoteRollout:
    """Begins `rollout(*job)` on a worker that hosts a `RolloutServer`, and is the handle on it."""

    def __init__(self, worker: Caller, *job: Any, key: int = 0) -> None:
        self._worker, self._key = worker, key
        self.pending: Call | Returned
        """The call that waits for its answer, or the result."""
        self.observation: RemoteObservation | None = None
        """That of a pending query. It can fetch from the worker until the query is answered."""
        self._receive(worker("begin", key, *job))

    def answer(self, answer: Any, cameras: Sequence[str] = ()) -> None:
        """Send the pending call's answer, and wait for the next call."""
        if self.observation is not None:
            self.observation.fetch = None
        self._receive(self._worker("answer", self._key, answer, cameras))

    def run(self, policy: Policy) -> Any:
        """Answer every call with a prepared policy of this process, and return the result."""
        while not isinstance(self.pending, Returned):
            self.answer(answer_or_raised(self.pending, policy))
        return self.pending.value

    def _receive(self, message: Any) -> None:
        self.pending = message
        self.observation = None
        if isinstance(message, Query) and isinstance(message.observation, RemoteObservation):
            self.observation = message.observation
            self.observation.fetch = partial(self._worker, "read", self._key)
