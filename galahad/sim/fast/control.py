"""robosuite's control step, without its repeated and unread work.

Each floating-point result comes from the same operations in the same order as robosuite's. A matrix
product also needs the same library and memory layout, since these choose the BLAS kernel.
"""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

FINGER_DIRECTIONS = np.array([-1.0, 1.0])


def as_slice(indexes: list[int]) -> slice:
    assert list(indexes) == list(range(indexes[0], indexes[-1] + 1))
    return slice(int(indexes[0]), int(indexes[-1]) + 1)


class Control:
    """Steps an env that has just been reset. The goal and the grip stay in robosuite's objects."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._osc, self._gripper = robot.controller, robot.gripper
        self._sub_steps = int(env.control_timestep / env.model_timestep)
        self._site = robot.eef_site_id
        self._arm = arm = as_slice(self._osc.qvel_index)

        # Views into MuJoCo's arrays, made once: each attribute look-up costs as much as a product.
        self._eef_pos = data.site_xpos[self._site]
        self._eef_rotation = data.site_xmat[self._site].reshape(3, 3)
        self._qvel = data.qvel
        self._joint_pos = data.qpos[as_slice(self._osc.qpos_index)]
        self._joint_vel, self._bias = data.qvel[arm], data.qfrc_bias[arm]
        self._sparse_mass = data.qM
        self._arm_ctrl = data.ctrl[as_slice(robot._ref_joint_actuator_indexes)]
        fingers = as_slice(robot._ref_joint_gripper_actuator_indexes)
        self._finger_ctrl = data.ctrl[fingers]

        self._torque_low, self._torque_high = robot.torque_limits
        low, high = model.actuator_ctrlrange[fingers].T
        self._finger_middle, self._finger_reach = 0.5 * (high + low), 0.5 * (high - low)
        self._jacobian = np.zeros((6, model.nv))
        self._mass = np.zeros((model.nv, model.nv))

    def step(self, action: np.ndarray, after_sub_step: Callable[[], None]) -> None:
        model, data, osc, gripper = self._model, self._data, self._osc, self._gripper
        grip_change = FINGER_DIRECTIONS * gripper.speed * np.sign(action[6:])
        for sub_step in range(self._sub_steps):
            # robosuite runs the whole pipeline three times a sub-step. Positions and velocities
            # are the same in all three, so their stages run once. The solver must run each time,
            # since each run warm-starts the next.
            mujoco.mj_step1(model, data)
            mujoco.mj_forwardSkip(model, data, mujoco.mjtStage.mjSTAGE_VEL, 1)
            if osc.new_update:
                mujoco.mj_fwdConstraint(model, data)
                if sub_step == 0:
                    self._set_goal(action)
                torques = self._torques()
            else:  # The first sub-step after a reset aims from the pose cached by that reset.
                osc.set_goal(action[:6])
                torques = osc.run_controller()
            np.minimum(np.maximum(torques, self._torque_low), self._torque_high, out=self._arm_ctrl)
            grip = np.minimum(np.maximum(gripper.current_action + grip_change, -1.0), 1.0)
            gripper.current_action = grip
            self._finger_ctrl[:] = self._finger_middle + self._finger_reach * grip
            mujoco.mj_step2(model, data)
            after_sub_step()

    def _set_goal(self, action: np.ndarray) -> None:
        osc = self._osc
        osc.ee_pos, osc.ee_ori_mat = self._eef_pos.copy(), self._eef_rotation.copy()
        osc.new_update = False  # Else it would fetch all that it knows of the arm.
        osc.set_goal(action[:6])
        osc.new_update = True

    def _torques(self) -> np.ndarray:
        """`OperationalSpaceController.update` and `run_controller`."""
        osc, arm = self._osc, self._arm
        linear, angular = self._jacobian[:3], self._jacobian[3:]
        mujoco.mj_jacSite(self._model, self._data, linear, angular, self._site)
        mujoco.mj_fullM(self._model, self._mass, self._sparse_mass)
        # robosuite's fancy indexing leaves all four column-major.
        mass = np.asfortranarray(self._mass[arm, arm])
        full = np.asfortranarray(self._jacobian[:, arm])
        _, inertia_pos, inertia_ori, nullspace = opspace_matrices(
            mass, full, np.asfortranarray(linear[:, arm]), np.asfortranarray(angular[:, arm])
        )
        error = np.concatenate(
            (osc.goal_pos - self._eef_pos, orientation_error(osc.goal_ori, self._eef_rotation))
        )
        velocity = np.concatenate((linear.dot(self._qvel), angular.dot(self._qvel)))
        desired = error * osc.kp - velocity * osc.kd
        wrench = np.concatenate((inertia_pos.dot(desired[:3]), inertia_ori.dot(desired[3:])))
        torques = full.T.dot(wrench) + self._bias
        torques += nullspace_torques(
            mass, nullspace, osc.initial_joint, self._joint_pos, self._joint_vel
        )
        return torques
