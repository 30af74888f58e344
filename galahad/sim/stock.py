"""LIBERO's own env, reset and stepped by its own code."""

from collections.abc import Sequence

import numpy as np

from galahad.records.schema import Collisions
from galahad.sim.cameras import Renderer
from galahad.sim.libero_world import LiberoWorld, building
from galahad.sim.world import RobotState
from galahad.tasks.catalog import Task
from galahad.tasks.installation import import_libero_envs


def with_collisions(xml: str, collisions: Collisions) -> str:
    """A scene's MJCF, for MuJoCo to find its convex collisions in that way."""
    if collisions == "native":
        return xml
    return xml.replace("</mujoco>", '<option><flag nativeccd="disable"/></option></mujoco>')


class StockWorld(LiberoWorld):
    def __init__(self, task: Task) -> None:
        with building(task), task.bddl_file() as bddl:
            self._wrapper = import_libero_envs().env_wrapper.ControlEnv(
                bddl_file_name=str(bddl),
                use_camera_obs=False,
                has_offscreen_renderer=False,
                ignore_done=True,  # Otherwise robosuite raises after 1,000 steps.
            )
        super().__init__(task, self._wrapper.env)
        self._observation: dict[str, np.ndarray] = {}
        self._reset_as_if_rendering()
        self._env.set_xml_processor(lambda xml: with_collisions(xml, self._collisions))

    def start(
        self, trial: int, env_seed: int, settle_steps: int, settle_action: Sequence[float]
    ) -> None:
        self.start_from(self.task.init_states[trial], env_seed)
        for _ in range(settle_steps):
            self.step(np.array(settle_action, np.float64))

    def step(self, action: np.ndarray) -> None:
        self._observation = self._env.step(action)[0]

    def _set_state(self, state: np.ndarray) -> None:
        self._observation = self._wrapper.set_init_state(state)

    def _try_reset(self) -> None:
        self._close_renderer()  # A reset compiles a new model.
        self._env.reset()

    def _robot_state(self) -> RobotState:
        parts = ("eef_pos", "eef_quat", "gripper_qpos", "joint_pos")
        return RobotState(*(self._observation[f"robot0_{part}"].copy() for part in parts))

    def _make_renderer(self) -> Renderer:
        return Renderer(self._model, self._env.model.get_xml())

    def _reset_as_if_rendering(self) -> None:
        """Follow `OffScreenRenderEnv`, which evaluators run, without needing a GL context.

        Making its renderer calls `forward()` once more in each reset. That moves the solver's warm
        start, and with it the last bits of every later state.
        """
        reset_internal = self._env._reset_internal

        def forward_and_reset() -> None:
            self._env.sim.forward()
            self._set_rest_angles()
            reset_internal()

        self._env._reset_internal = forward_and_reset
