"""The solver's runs in a sub-step: by `newton.py` where that equals MuJoCo, else by MuJoCo."""

import mujoco
import numpy as np

from galahad.sim.fast.newton import WORKSPACE, solve_thrice

CHECKED_SUB_STEPS = 25
"""After each reset. A MuJoCo that rounds otherwise, as by fused multiply-adds, fails at once."""


class Solver:
    """robosuite runs the solver twice with the old controls and once with the new.

    All three are needed, since each run warm-starts the next.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self._model, self._data, option = model, data, model.opt
        self._smooth = np.zeros((2, 2, model.nv))
        # Views into MuJoCo's arrays, made once.
        self._force, self._acceleration = data.qfrc_smooth, data.qacc_smooth
        self._qacc, self._qfrc = data.qacc, data.qfrc_constraint
        self._warm_start, self._mass = data.qacc_warmstart, data.qM
        self._checks_left = CHECKED_SUB_STEPS
        self.is_compiled = (
            option.solver == mujoco.mjtSolver.mjSOL_NEWTON
            and option.jacobian == mujoco.mjtJacobian.mjJAC_AUTO
            and not mujoco.mj_isSparse(model)
            and option.noslip_iterations == 0
            and not option.disableflags & int(mujoco.mjtDisableBit.mjDSBL_WARMSTART)
        )
        if self.is_compiled:
            self._workspace = workspace = _workspace_for(model)
            self._result = workspace["qacc"][0, : model.nv], workspace["qfrc"][0, : model.nv]

    def note_controls(self, are_new: bool) -> None:
        """Call before the controls are set, and after."""
        mujoco.mj_fwdActuation(self._model, self._data)
        mujoco.mj_fwdAcceleration(self._model, self._data)
        row = int(are_new)
        self._smooth[row, 0], self._smooth[row, 1] = self._force, self._acceleration

    def solve(self, old_runs: int) -> None:
        """Set the accelerations and the constraints' forces on the joints."""
        if not (old_runs == 2 and self.is_compiled and self._solve_compiled()):
            self._solve_in_mujoco(old_runs)
        elif self._checks_left:
            self._checks_left -= 1
            self._solve_in_mujoco(old_runs)
            self.is_compiled = np.array_equal(self._result, (self._qacc, self._qfrc))
        else:
            self._qacc[:], self._qfrc[:] = self._result
            self._warm_start[:] = self._qacc

    def _solve_in_mujoco(self, old_runs: int) -> None:
        for row in [0] * old_runs + [1]:
            self._force[:], self._acceleration[:] = self._smooth[row]
            mujoco.mj_fwdConstraint(self._model, self._data)

    def _solve_compiled(self) -> bool:
        data, contact = self._data, self._data.contact
        return solve_thrice(
            self._workspace,
            self._smooth,
            self._warm_start,
            self._mass,
            data.efc_J.reshape(-1, len(self._qacc)),
            data.efc_type,
            data.efc_id,
            data.efc_D,
            data.efc_R,
            data.efc_aref,
            data.efc_frictionloss,
            contact.mu.copy(),  # A view's layout varies, and each would be compiled.
            contact.friction.copy(),
        )


def _workspace_for(model: mujoco.MjModel) -> np.ndarray:
    workspace, nv, trees = np.zeros(1, WORKSPACE), model.nv, model.dof_treeid
    for name in ("iterations", "ls_iterations", "tolerance", "ls_tolerance"):
        workspace[name] = getattr(model.opt, name)
    workspace["nv"], workspace["scale"] = nv, 1 / (model.stat.meaninertia * nv)
    workspace["tree"][0, :nv] = (trees[:, None] == trees) @ (1 << np.arange(nv))
    workspace["mass_place"][0, :nv] = model.dof_Madr
    # MuJoCo reads only the diagonal of a "simple" body's mass.
    workspace["parent"][0, :nv] = np.where(model.dof_simplenum, -1, model.dof_parentid)
    return workspace
