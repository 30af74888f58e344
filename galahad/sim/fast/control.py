"""robosuite's control step and operational space controller, compiled and without unread work.

Each floating-point result comes from the same operations in the same order as robosuite's. A matrix
product also needs the same library and memory layout, since these choose the BLAS kernel.

MuJoCo is called from Python, which turns its errors into exceptions. Called by address from
compiled code, it would end the process.
"""

import functools
from collections.abc import Callable
from typing import Any

import mujoco
import numba
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

from galahad.sim.fast.blas import dot, numpy_gemv

FINGER_DIRECTIONS = np.array([-1.0, 1.0])
AFTER_VELOCITIES = mujoco.mjtStage.mjSTAGE_VEL.value


def as_slice(indexes: list[int]) -> slice:
    assert list(indexes) == list(range(indexes[0], indexes[-1] + 1))
    return slice(int(indexes[0]), int(indexes[-1]) + 1)


class OscController:
    """Drives the arm of an env that has just been reset. The goal stays in robosuite's object."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._stock, self._site = robot.controller, robot.eef_site_id
        arm = as_slice(self._stock.qvel_index)

        # Views into MuJoCo's arrays, made once: each attribute look-up costs as much as a product.
        self._eef_pos = data.site_xpos[self._site]
        self._eef_rotation = data.site_xmat[self._site].reshape(3, 3)
        self._ctrl = data.ctrl[as_slice(robot._ref_joint_actuator_indexes)]
        self._linear, self._angular = np.zeros((3, model.nv)), np.zeros((3, model.nv))
        self._goal_pos, self._goal_rotation = np.zeros(3), np.zeros((3, 3))
        self._set_torques = functools.partial(
            _set_torques,
            numpy_gemv(),
            self._goal_pos,
            self._goal_rotation,
            self._eef_pos,
            self._eef_rotation,
            self._linear,
            self._angular,
            data.qpos[as_slice(self._stock.qpos_index)],
            data.qvel,
            arm.start,
            data.qM,
            _places_in_sparse_mass(model)[arm, arm].copy(),
            data.qfrc_bias[arm],
            self._stock.kp,
            self._stock.kd,
            self._stock.initial_joint,
            np.array(robot.torque_limits),
            self._ctrl,
        )

    @property
    def is_stale(self) -> bool:
        """The first sub-step after a reset aims from the pose that the reset cached."""
        return not self._stock.new_update

    def set_goal(self, action: np.ndarray) -> None:
        stock, is_stale = self._stock, self.is_stale
        if not is_stale:
            stock.ee_pos, stock.ee_ori_mat = self._eef_pos.copy(), self._eef_rotation.copy()
        stock.new_update = False  # Else it would fetch all that it knows of the arm.
        stock.set_goal(action)
        stock.new_update = not is_stale
        # An absolute action's rotation is float32. Widening it now or in a product is the same.
        self._goal_pos[:], self._goal_rotation[:] = stock.goal_pos, stock.goal_ori

    def drive(self) -> None:
        """Set the arm's torques, as `update`, `run_controller` and `clip_torques` would."""
        stock = self._stock
        if not stock.new_update:
            self._ctrl[:] = stock.clip_torques(stock.run_controller())
            return
        mujoco.mj_jacSite(self._model, self._data, self._linear, self._angular, self._site)
        self._set_torques()


def _places_in_sparse_mass(model: mujoco.MjModel) -> np.ndarray:
    """(nv, nv) index into `qM`. It holds for two joints of one chain, as all the arm's are."""
    places = np.zeros((model.nv, model.nv))
    mujoco.mj_fullM(model, places, np.arange(model.nM, dtype=float))
    return places.astype(np.int64)


@numba.njit(cache=True)
def _set_torques(
    gemv: int,
    goal_pos: np.ndarray,
    goal_rotation: np.ndarray,
    pos: np.ndarray,
    rotation: np.ndarray,
    linear: np.ndarray,
    angular: np.ndarray,
    joint_pos: np.ndarray,
    qvel: np.ndarray,
    first_dof: int,
    sparse_mass: np.ndarray,
    mass_places: np.ndarray,
    bias: np.ndarray,
    kp: np.ndarray,
    kd: np.ndarray,
    rest_pos: np.ndarray,
    limits: np.ndarray,
    ctrl: np.ndarray,
) -> None:
    """Fill `ctrl`. Loops compile faster than slices, and `dot` stands where robosuite has NumPy."""
    velocity, spin = dot(gemv, linear, qvel), dot(gemv, angular, qvel)
    rotation_error = orientation_error(goal_rotation, rotation)
    push, turn = np.empty(3), np.empty(3)
    for i in range(3):
        push[i] = (goal_pos[i] - pos[i]) * kp[i] - velocity[i] * kd[i]
        turn[i] = rotation_error[i] * kp[3 + i] - spin[i] * kd[3 + i]

    # robosuite's fancy indexing leaves these column-major.
    joints = len(joint_pos)
    mass, jacobian = np.empty((joints, joints)).T, np.empty((joints, 6)).T
    arm_linear, arm_angular = np.empty((joints, 3)).T, np.empty((joints, 3)).T
    for joint in range(joints):
        for i in range(joints):
            mass[i, joint] = sparse_mass[mass_places[i, joint]]
        for i in range(3):
            jacobian[i, joint] = arm_linear[i, joint] = linear[i, first_dof + joint]
            jacobian[3 + i, joint] = arm_angular[i, joint] = angular[i, first_dof + joint]
    _, of_pos, of_ori, nullspace = opspace_matrices(mass, jacobian, arm_linear, arm_angular)

    force, torque, wrench = dot(gemv, of_pos, push), dot(gemv, of_ori, turn), np.empty(6)
    for i in range(3):
        wrench[i], wrench[3 + i] = force[i], torque[i]
    torques = dot(gemv, jacobian.T, wrench)
    joint_vel = qvel[first_dof : first_dof + joints]
    posture = nullspace_torques(mass, nullspace, rest_pos, joint_pos, joint_vel)
    for i in range(joints):
        total = torques[i] + bias[i] + posture[i]
        ctrl[i] = np.minimum(np.maximum(total, limits[0, i]), limits[1, i])


class ControlStep:
    """Steps an env that has just been reset. The goal and the grip stay in robosuite's objects."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._osc, self._gripper = OscController(env), robot.gripper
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
