"""The loops that are timed: ours, stock LIBERO's and the audit's. A worker hosts each."""

import resource
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.audit.replay import ReplaySpec, StockReplayer
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError
from galahad.experiment.suites import suite_of
from galahad.policies.base import Policy, traits_of
from galahad.policies.scripted.blind import Idle
from galahad.records.episode import Trace
from galahad.records.schema import Episode
from galahad.run.loading import prepare_policy
from galahad.run.rollout import Rollout, RolloutParts
from galahad.run.world_cache import WorldCache
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation
from galahad.sim.world import CAMERAS
from galahad.tasks.catalog import load_task
from galahad.tasks.installation import import_libero_envs

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}

ROBOT = {"eef": "eef_pos", "eef_quat": "eef_quat", "gripper_qpos": "gripper_qpos"}


@dataclass(frozen=True)
class TimedEpisode:
    """What one loop did in one episode, and what that cost."""

    seconds: float
    """For the whole episode: reset, settling and steps."""
    step_seconds: float
    peak_megabytes: float
    """Of the process, so far."""
    arrays: dict[str, np.ndarray]
    """`final_state`; LIBERO's observations by row; and each camera's `frames`, if any were read."""
    floor_seconds: float | None = None


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def largest_differences(
    ours: TimedEpisode, stock: TimedEpisode, chunk_size: int
) -> dict[str, float]:
    """The largest difference in states, observations and pixels between two loops.

    `stock` has every step's frames, and `ours` those of every `chunk_size`th.
    """
    found: dict[str, list[float]] = {"states": [], "observations": [], "pixels": []}
    for name, values in ours.arrays.items():
        kind = {"final_state": "states", "frames": "pixels"}.get(name, "observations")
        expected = stock.arrays[name][:: chunk_size if kind == "pixels" else 1]
        if values.shape != expected.shape:
            raise ValueError(f"{name} has shape {values.shape}, and not {expected.shape}.")
        found[kind].append((np.maximum(values, expected) - np.minimum(values, expected)).max())
    return {kind: float(np.max(values)) for kind, values in found.items() if values}


class ActionPlayback(Idle):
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


class OurLoop:
    """Plays episodes of `config` through the rollout, as a run's worker does. A worker hosts it."""

    def __init__(self, config: RunConfig, clock: str) -> None:
        self._config, self._clock, self._suite = config, clock, suite_of(config)
        self._worlds = WorldCache(build(config.sim, "sim"), 1)

    def choose_actions(self, episode: Episode) -> np.ndarray:
        """The configured policy's actions, then zeros up to the episode's budget."""
        policy, _ = prepare_policy(self._config, build(self._config.env, "env"))
        actions = self._trace(policy, episode).actions
        return np.pad(actions, ((0, episode.max_steps - len(actions)), (0, 0)))

    def play(self, episode: Episode, actions: np.ndarray, pixels: bool) -> TimedEpisode:
        """Time these (n, 7) actions. With `pixels`, both cameras are read at each query."""
        playback, clock = ActionPlayback(actions, pixels, self._clock), CLOCKS[self._clock]
        started = clock()
        trace = self._trace(playback, episode.model_copy(update={"max_steps": len(actions)}))
        ended, peak = clock(), peak_megabytes()
        names = ("final_state", "eef", "eef_quat", "gripper_qpos")
        arrays = {name: getattr(trace, name) for name in names}
        for name in ("body_pos", "body_quat"):
            arrays[name] = getattr(trace, name)[:, trace.body_movable]
        if pixels:
            arrays["frames"] = np.array(playback.frames)
        return TimedEpisode(ended - started, ended - playback.settled, peak, arrays)

    def _trace(self, policy: Policy, episode: Episode) -> Trace:
        rollout = Rollout(RolloutParts.of(self._config, traits_of(policy)), episode)
        with self._worlds.lend(self._suite.load(episode.task)) as open_world:
            record = rollout.run(policy, open_world)
        if record.meta.error or record.trace is None:
            raise GalahadError(f"A benchmark episode failed: {record.meta.error}")
        return record.trace


class AuditLoop:
    """Times the audit's replay of an episode."""

    def __init__(self, clock: str) -> None:
        self._replayer, self._clock = StockReplayer(), CLOCKS[clock]

    def seconds(self, episode: Episode, actions: np.ndarray) -> float:
        start = (episode.trial, episode.env_seed, episode.settle_steps, episode.settle_action)
        spec = ReplaySpec(
            episode.suite, episode.task, *start, actions.tobytes(), collisions=episode.collisions
        )
        started = self._clock()
        self._replayer.replay((spec, {episode.old_goal}))
        return self._clock() - started


class StockLoop:
    """LIBERO as openpi, OpenVLA, vla-eval and lerobot run it, with both cameras at every step.

    Without `cameras` it has no renderer at all, which is LIBERO's best.
    """

    def __init__(self, first: Episode, contract: Contract, cameras: bool, clock: str) -> None:
        self._task = load_task(first.suite, first.task)
        self._contract, self._cameras, self._clock = contract, cameras, CLOCKS[clock]
        self._env = import_libero_envs().env_wrapper.ControlEnv(
            str(self._task.bddl_path),
            use_camera_obs=cameras,
            has_offscreen_renderer=cameras,
            camera_heights=contract.render_size,
            camera_widths=contract.render_size,
            ignore_done=True,
        )
        from galahad.sim.stock import with_collisions  # It loads MuJoCo.

        self._env.env.set_xml_processor(lambda xml: with_collisions(xml, first.collisions))
        self._env.step(np.zeros(7))  # The first step loads the controller's compiled code.
        self._samplers_when_new = list(self._env.env.object_property_initializers)
        self._calls: defaultdict[str, list[float]] = defaultdict(list)

    def play(self, episode: Episode, actions: np.ndarray) -> TimedEpisode:
        env = self._env
        env.env.object_property_initializers[:] = self._samplers_when_new  # As in a new env.
        self._calls.clear()
        started = self._clock()
        env.seed(episode.env_seed)
        env.reset()
        for method in ("step", "render"):
            self._time_calls(env.sim, method)
        observation = env.set_init_state(self._task.init_states[episode.trial])
        for _ in range(episode.settle_steps):
            observation = env.step(np.array(episode.settle_action))[0]
        settled = self._clock()
        rows = [observation, *(env.step(action)[0] for action in actions)]
        ended, peak = self._clock(), peak_megabytes()

        frames_read = len(CAMERAS) * len(actions[:: self._contract.chunk_size])
        floor = sum(self._calls["step"]) + frames_read * np.mean(self._calls["render"] or [0])
        return TimedEpisode(
            ended - started, ended - settled, peak, self._arrays(rows), float(floor)
        )

    def _time_calls(self, sim: Any, method: str) -> None:
        call, durations = getattr(type(sim), method), self._calls[method]

        def timed(**arguments: Any) -> Any:
            started = self._clock()
            result = call(self._env.sim, **arguments)
            durations.append(self._clock() - started)
            return result

        setattr(sim, method, timed)

    def _arrays(self, rows: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        objects = self._env.env.objects_dict
        arrays = {name: [row[f"robot0_{key}"] for row in rows] for name, key in ROBOT.items()}
        found: dict[str, Any] = arrays | {"final_state": self._env.get_sim_state()}
        for part in ("pos", "quat"):
            found[f"body_{part}"] = [[row[f"{name}_{part}"] for name in objects] for row in rows]
        if self._cameras:
            found["frames"] = [
                [self._contract.image(row[f"{camera}_image"]) for camera in CAMERAS.values()]
                for row in rows[:-1]
            ]
        return {name: np.array(values) for name, values in found.items()}
