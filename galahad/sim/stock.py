"""LIBERO's own env, reset and stepped by its own code."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from galahad.errors import GalahadError, InputError, describe
from galahad.goals import Goal, format_goal
from galahad.libero_import import import_libero_envs
from galahad.sim.bodies import Bodies
from galahad.sim.cameras import Moment, Renderer, calibrate
from galahad.sim.catalog import Task
from galahad.sim.world import Box, Calibration, RobotState, Snapshot

MAX_RESET_ATTEMPTS = 10


class StockWorld:
    def __init__(self, task: Task) -> None:
        self.task = task
        self._wrapper = import_libero_envs().env_wrapper.ControlEnv(
            bddl_file_name=str(task.bddl_path),
            use_camera_obs=False,
            has_offscreen_renderer=False,
            ignore_done=True,  # Otherwise robosuite raises after 1,000 steps.
        )
        self._env = self._wrapper.env
        self._bodies = Bodies(self._env)
        self.body_names = self._bodies.names
        self.region_names = self._bodies.regions
        self._samplers_when_new = list(self._env.object_property_initializers)
        self._renderer: Renderer | None = None
        self._observation: dict[str, np.ndarray] = {}
        self._watch_camera_clock()

    def start(
        self, trial: int, env_seed: int, settle_steps: int, settle_action: Sequence[float]
    ) -> None:
        self._close_renderer()  # A reset compiles a new model.
        # Each reset adds the drawers' and stoves' samplers once more. Their extra draws would move
        # the fixtures, and make an episode depend on how many came before it.
        self._env.object_property_initializers[:] = self._samplers_when_new
        self._wrapper.seed(env_seed)
        self._reset()
        self._observation = self._wrapper.set_init_state(self.task.init_states[trial])
        for _ in range(settle_steps):
            self.step(np.array(settle_action, np.float64))

    def step(self, action: np.ndarray) -> None:
        self._observation = self._env.step(action)[0]

    def snapshot(self) -> Snapshot:
        parts = ("eef_pos", "eef_quat", "gripper_qpos", "joint_pos")
        robot = RobotState(*(self._observation[f"robot0_{part}"].copy() for part in parts))
        return Snapshot(robot, *self._body_poses, self._bodies.finger_contact(self._data))

    def holds(self, goal: Goal) -> bool:
        try:
            # A list, so that a bad predicate raises even when an earlier one is false.
            return all([self._env._eval_predicate(predicate) for predicate in goal])  # noqa: C419
        except (AssertionError, AttributeError, KeyError, NotImplementedError, TypeError) as error:
            raise InputError(
                f"LIBERO can't evaluate {format_goal(goal)} in {self.task.name}: {describe(error)}"
            ) from error

    def state(self) -> np.ndarray:
        return self._wrapper.get_sim_state()

    def boxes(self, name: str) -> list[Box]:
        return self._bodies.boxes(self._model, self._data, name)

    def render(self, camera: str, size: int) -> np.ndarray:
        return self._open_renderer().rgb(self._moment, camera, size)

    def depth(self, camera: str, size: int) -> np.ndarray:
        return self._open_renderer().depth(self._moment, camera, size)

    def segmentation(self, camera: str, size: int) -> np.ndarray:
        return self._bodies.body_of_geom[self._open_renderer().geom_ids(self._moment, camera, size)]

    def calibration(self, camera: str, size: int) -> Calibration:
        return calibrate(self._model, self._moment, camera, size)

    def close(self) -> None:
        self._close_renderer()
        self._wrapper.close()

    @property
    def _model(self) -> Any:
        return self._env.sim.model._model

    @property
    def _data(self) -> Any:
        return self._env.sim.data._data

    def _reset(self) -> None:
        """LIBERO's wrapper would swallow every exception here, and try again for ever."""
        from robosuite.utils.errors import RandomizationError

        for _ in range(MAX_RESET_ATTEMPTS):
            try:
                self._env.reset()
            except RandomizationError:
                continue
            return
        raise GalahadError(
            f"LIBERO could not lay out {self.task.name} in {MAX_RESET_ATTEMPTS} resets."
        )

    def _watch_camera_clock(self) -> None:
        """Keep the poses of the sub-step at which observables, cameras included, are sampled."""
        from robosuite.utils.observables import Observable, sensor

        @sensor(modality="moment")
        def keep_moment(_cache: dict[str, Any]) -> int:
            roots = self._bodies.root_ids
            self._moment = Moment.capture(self._model, self._data)
            self._body_poses = self._data.xpos[roots], self._data.xquat[roots][:, [1, 2, 3, 0]]
            return 0

        rate = self._env.control_freq
        self._env.add_observable(
            Observable("moment", keep_moment, sampling_rate=rate, active=False)
        )

    def _open_renderer(self) -> Renderer:
        if self._renderer is None:
            self._renderer = Renderer(self._model)
        return self._renderer

    def _close_renderer(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
