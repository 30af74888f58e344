"""robosuite's control step and operational space controller, compiled and without unread work.

Each floating-point result comes from the same operations in the same order as robosuite's. A matrix
product also needs the same library and memory layout, since these choose the BLAS kernel.

MuJoCo is called by address, so a fatal error of its own ends the process, as a lost worker.
"""

from typing import Any, NamedTuple

import mujoco
import numba
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

from galahad.sim.fast.c_calls import call, dot, mujoco_function, numpy_gemv

FINGER_DIRECTIONS = np.array([-1.0, 1.0])
AFTER_VELOCITIES = mujoco.mjtStage.mjSTAGE_VEL.value


class Addresses(NamedTuple):
    """Of a model, its data, and the functions of MuJoCo that a sub-step calls on them."""

    model: int
    data: int
    step1: int
    forward_skip: int
    forward_constraint: int
    site_jacobian: int
    step2: int

    @classmethod
    def of(cls, model: mujoco.MjModel, data: mujoco.MjData) -> "Addresses":
        names = ("mj_step1", "mj_forwardSkip", "mj_fwdConstraint", "mj_jacSite", "mj_step2")
        return cls(model._address, data._address, *map(mujoco_function, names))


def as_slice(indexes: list[int]) -> slice:
    assert list(indexes) == list(range(indexes[0], indexes[-1] + 1))
    return slice(int(indexes[0]), int(indexes[-1]) + 1)


class OscController:
    """Drives the arm of an env that has just been reset. The goal stays in robosuite's object."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        model, data = env.sim.model._model, env.sim.data._data
        self._stock, site = robot.controller, robot.eef_site_id
        arm = as_slice(self._stock.qvel_index)

        # Views into MuJoCo's arrays, made once: each attribute look-up costs as much as a product.
        self._eef_pos = data.site_xpos[site]
        self._eef_rotation = data.site_xmat[site].reshape(3, 3)
        self._ctrl = data.ctrl[as_slice(robot._ref_joint_actuator_indexes)]
        self._goal_pos, self._goal_rotation = np.zeros(3), np.zeros((3, 3))
        self.arguments = (  # Those of `_set_torques`.
            Addresses.of(model, data),
            site,
            numpy_gemv(),
            self._goal_pos,
            self._goal_rotation,
            self._eef_pos,
            self._eef_rotation,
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
        if self.is_stale:
            self._ctrl[:] = stock.clip_torques(stock.run_controller())
        else:
            _set_torques(*self.arguments)


def _places_in_sparse_mass(model: mujoco.MjModel) -> np.ndarray:
    """(nv, nv) index into `qM`. It holds for two joints of one chain, as all the arm's are."""
    places = np.zeros((model.nv, model.nv))
    mujoco.mj_fullM(model, places, np.arange(model.nM, dtype=float))
    return places.astype(np.int64)


@numba.njit(cache=True)
def _set_torques(
    at: Addresses,
    site: int,
    gemv: int,
    goal_pos: np.ndarray,
    goal_rotation: np.ndarray,
    pos: np.ndarray,
    rotation: np.ndarray,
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
    linear, angular = np.empty((3, len(qvel))), np.empty((3, len(qvel)))
    call(at.site_jacobian, (at.model, at.data, linear.ctypes.data, angular.ctypes.data, site))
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


@numba.njit(cache=True)
def _before_control(at: Addresses, is_stale: bool) -> None:
    """robosuite runs the whole pipeline three times a sub-step, or twice with a stale pose.

    Positions and velocities are the same in all, so their stages run once. The solver must run
    each time, since each run warm-starts the next. `mj_step2` has the last run.
    """
    call(at.step1, (at.model, at.data))
    call(at.forward_skip, (at.model, at.data, AFTER_VELOCITIES, 1))
    if not is_stale:
        call(at.forward_constraint, (at.model, at.data))


@numba.njit(cache=True)
def _after_control(at: Addresses, fingers: np.ndarray, finger_ctrl: np.ndarray) -> None:
    finger_ctrl[0], finger_ctrl[1] = fingers[0], fingers[1]
    call(at.step2, (at.model, at.data))


@numba.njit(cache=True)
def _sub_steps(
    at: Addresses, arm: tuple[Any, ...], fingers: np.ndarray, finger_ctrl: np.ndarray
) -> None:
    """One for each row of `fingers`, towards the goal that the controller has."""
    for row in range(len(fingers)):
        _before_control(at, False)
        _set_torques(*arm)
        _after_control(at, fingers[row], finger_ctrl)


class ControlStep:
    """Steps an env that has just been reset. The goal and the grip stay in robosuite's objects."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        model, data = env.sim.model._model, env.sim.data._data
        self._at, self._timestep = Addresses.of(model, data), env.model_timestep
        self._osc, self._gripper = OscController(env), robot.gripper
        self._sub_steps = int(env.control_timestep / env.model_timestep)
        fingers = as_slice(robot._ref_joint_gripper_actuator_indexes)
        self._finger_ctrl = data.ctrl[fingers]
        low, high = model.actuator_ctrlrange[fingers].T
        self._finger_middle, self._finger_reach = 0.5 * (high + low), 0.5 * (high - low)

    def step(self, action: np.ndarray, clock: Any) -> None:
        """`clock` is the robosuite observable that samples the world after some sub-step."""
        at, osc, fingers = self._at, self._osc, self._move_grip(action[6])
        _before_control(at, osc.is_stale)
        osc.set_goal(action[:6])
        osc.drive()
        _after_control(at, fingers[0], self._finger_ctrl)
        done = 1
        for due in range(1, self._sub_steps + 1):
            # Only an update that samples, and the step's end, need the sub-steps up to them.
            if not clock._sampled or due == self._sub_steps:
                _sub_steps(at, osc.arguments, fingers[done:due], self._finger_ctrl)
                done = due
            clock.update(self._timestep, {})

    def _move_grip(self, command: float) -> np.ndarray:
        """(sub-steps, 2) the fingers' controls. The grip moves one way, so one clip serves all."""
        gripper, terms = self._gripper, np.empty((1 + self._sub_steps, 2))
        terms[0] = gripper.current_action
        terms[1:] = FINGER_DIRECTIONS * gripper.speed * np.sign(command)
        grips = np.minimum(np.maximum(terms.cumsum(axis=0)[1:], -1.0), 1.0)
        gripper.current_action = grips[-1]
        return self._finger_middle + self._finger_reach * grips
