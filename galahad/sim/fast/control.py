"""robosuite's control step, without its repeated and unread work."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from galahad.sim.fast.osc import Osc, as_slice

FINGER_DIRECTIONS = np.array([-1.0, 1.0])
AFTER_VELOCITIES = mujoco.mjtStage.mjSTAGE_VEL.value


class Control:
    """Steps an env that has just been reset. The goal and the grip stay in robosuite's objects."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._osc, self._gripper = Osc(env), robot.gripper
        self._sub_steps = int(env.control_timestep / env.model_timestep)
        fingers = as_slice(robot._ref_joint_gripper_actuator_indexes)
        self._finger_ctrl = data.ctrl[fingers]
        low, high = model.actuator_ctrlrange[fingers].T
        self._finger_middle, self._finger_reach = 0.5 * (high + low), 0.5 * (high - low)

    def step(self, action: np.ndarray, after_sub_step: Callable[[], None]) -> None:
        model, data, osc = self._model, self._data, self._osc
        for sub_step, fingers in enumerate(self._move_grip(action[6])):
            # robosuite runs the whole pipeline three times a sub-step. Positions and velocities
            # are the same in all three, so their stages run once. The solver must run each time,
            # since each run warm-starts the next.
            mujoco.mj_step1(model, data)
            mujoco.mj_forwardSkip(model, data, AFTER_VELOCITIES, 1)
            if not osc.is_stale:
                mujoco.mj_fwdConstraint(model, data)
            if sub_step == 0:
                osc.set_goal(action[:6])
            osc.drive()
            self._finger_ctrl[...] = fingers
            mujoco.mj_step2(model, data)
            after_sub_step()

    def _move_grip(self, command: float) -> np.ndarray:
        """(sub-steps, 2) the fingers' controls. The grip moves one way, so one clip serves all."""
        gripper, terms = self._gripper, np.empty((1 + self._sub_steps, 2))
        terms[0] = gripper.current_action
        terms[1:] = FINGER_DIRECTIONS * gripper.speed * np.sign(command)
        grips = np.minimum(np.maximum(terms.cumsum(axis=0)[1:], -1.0), 1.0)
        gripper.current_action = grips[-1]
        return self._finger_middle + self._finger_reach * grips
