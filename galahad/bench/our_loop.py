"""The rollout loop of a real run, and the audit's replay, under a clock."""

from dataclasses import replace

import numpy as np

from galahad.audit.replay import Replayer, ReplaySpec
from galahad.bench.played import CLOCKS, Played, peak_megabytes
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError
from galahad.policies.scripted.blind import Idle
from galahad.records.episode import Trace
from galahad.records.schema import Episode
from galahad.run.runner import Runner
from galahad.sim.observation import Observation
from galahad.sim.world import CAMERAS


class Viewer(Idle):
    """Takes given actions, and may read both cameras at each query, as a learned policy does."""

    def __init__(self, actions: np.ndarray, pixels: bool, clock: str) -> None:
        self._actions, self._pixels, self._clock = actions, pixels, CLOCKS[clock]
        self.frames: list[list[np.ndarray]] = []

    def reset(self, seed: int) -> None:
        self.settled = self._clock()

    def act(self, observation: Observation) -> np.ndarray:
        if self._pixels:
            self.frames.append([observation.image(camera) for camera in CAMERAS])
        return self._actions[observation.step : observation.step + observation.chunk_size]


class OurLoop(Runner):
    """Hosted by a worker: a run's own worker, whose policy can be replaced by a `Viewer`."""

    def __init__(self, config: RunConfig, clock: str) -> None:
        super().__init__(config)
        self._clock, self._own = clock, (self._policy, self._parts)

    def choose_actions(self, episode: Episode) -> np.ndarray:
        """The configured policy's actions, then zeros up to the episode's budget."""
        self._policy, self._parts = self._own
        actions = self._trace(episode).actions
        return np.pad(actions, ((0, episode.max_steps - len(actions)), (0, 0)))

    def play(self, episode: Episode, actions: np.ndarray, pixels: bool) -> Played:
        viewer, clock = Viewer(actions, pixels, self._clock), CLOCKS[self._clock]
        self._policy, self._parts = viewer, replace(self._own[1], traits=viewer.traits)
        started = clock()
        trace = self._trace(episode.model_copy(update={"max_steps": len(actions)}))
        ended, peak = clock(), peak_megabytes()
        names = ("final_state", "eef", "eef_quat", "gripper_qpos")
        arrays = {name: getattr(trace, name) for name in names}
        for name in ("body_pos", "body_quat"):
            arrays[name] = getattr(trace, name)[:, trace.body_movable]
        if pixels:
            arrays["frames"] = np.array(viewer.frames)
        return Played(ended - started, ended - viewer.settled, peak, arrays)

    def _trace(self, episode: Episode) -> Trace:
        (record,) = self.run([episode], self.readiness().setup).records
        if record.meta.error or record.trace is None:
            raise GalahadError(f"A benchmark episode failed: {record.meta.error}")
        return record.trace


class AuditLoop:
    """Hosted by a worker."""

    def __init__(self, clock: str) -> None:
        self._replayer, self._clock = Replayer(), CLOCKS[clock]

    def seconds(self, episode: Episode, actions: np.ndarray) -> float:
        start = (episode.trial, episode.env_seed, episode.settle_steps, episode.settle_action)
        script = ReplaySpec(
            episode.suite, episode.task, *start, actions.tobytes(), collisions=episode.collisions
        )
        started = self._clock()
        self._replayer.replay((script, {episode.old_goal}))
        return self._clock() - started
