"""All that one control step hands to the next, apart from what the reset decided."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

INTEGRATION = mujoco.mjtState.mjSTATE_INTEGRATION  # With the controls and the solver's warm start.


@dataclass(frozen=True)
class Checkpoint:
    physics: np.ndarray
    site_rgba: np.ndarray
    grip: np.ndarray
    goal_orientation: np.ndarray  # An action without rotation keeps the goal that came before it.
    clock: tuple[float, bool]

    @classmethod
    def capture(cls, env: Any, clock: Any) -> "Checkpoint":
        model, data, robot = env.sim.model._model, env.sim.data._data, env.robots[0]
        physics = np.empty(mujoco.mj_stateSize(model, INTEGRATION))
        mujoco.mj_getState(model, data, physics, INTEGRATION)
        return cls(
            physics,
            model.site_rgba.copy(),
            robot.gripper.current_action.copy(),
            robot.controller.goal_ori.copy(),
            (clock._time_since_last_sample, clock._sampled),
        )

    def restore(self, env: Any, clock: Any) -> None:
        """Into an env that was reset with the same seed. Only a step may follow."""
        model, data, robot = env.sim.model._model, env.sim.data._data, env.robots[0]
        mujoco.mj_setState(model, data, self.physics, INTEGRATION)
        model.site_rgba[:] = self.site_rgba
        robot.gripper.current_action = self.grip.copy()
        robot.controller.goal_ori = self.goal_orientation.copy()
        robot.controller.new_update = True
        clock._time_since_last_sample, clock._sampled = self.clock
