"""LIBERO as openpi, OpenVLA, vla-eval and lerobot run it: both cameras rendered at every step."""

from collections import defaultdict
from typing import Any

import numpy as np

from galahad.bench.played import CLOCKS, Played, peak_megabytes
from galahad.records.schema import Episode
from galahad.sim.contract import Contract
from galahad.sim.world import CAMERAS
from galahad.tasks.catalog import load_task
from galahad.tasks.installation import import_libero_envs

ROBOT = {"eef": "eef_pos", "eef_quat": "eef_quat", "gripper_qpos": "gripper_qpos"}


class StockLoop:
    """Hosted by a worker. Without `cameras` it has no renderer at all, which is LIBERO's best."""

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

    def play(self, episode: Episode, actions: np.ndarray) -> Played:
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
        return Played(ended - started, ended - settled, peak, self._arrays(rows), float(floor))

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
