"""The compiled solver against MuJoCo's, run by run, and what happens where the two would differ."""

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import find_task
from galahad.tasks.installation import import_libero_envs

pytestmark = pytest.mark.simulator

HEAP = """
<mujoco>
  <option cone="{cone}" impratio="20"/>
  <worldbody>
    <geom type="plane" size="1 1 1" condim="1"/>
    <body pos="0 0 0.12">
      <joint name="a" axis="0 0 1" damping="0.1" frictionloss="0.2" range="-60 60"/>
      <geom type="capsule" fromto="0 0 0 0.1 0 -0.08" size="0.02"/>
      <body pos="0.1 0 -0.08">
        <joint name="b" axis="0 1 1" frictionloss="0.05" range="-40 40"/>
        <geom type="capsule" fromto="0 0 0 0.1 0 0" size="0.02"/>
      </body>
    </body>
    {bodies}
  </worldbody>
  <actuator><motor joint="a"/><motor joint="b"/></actuator>
  {more}
</mujoco>
"""
BODY = """<body pos="{} {} {}" euler="{} {} {}"><freejoint/>
<geom type="{}" size="0.03 0.02 0.025" condim="{}"/></body>"""


@pytest.fixture
def solver():
    """Imported only now, so that `--quick` can collect this file."""
    import_libero_envs()
    from galahad.sim.fast import solver

    return solver


def play(solver, seed, n_bodies, cone="elliptic", more="", sub_steps=400):
    """An arm stirs falling bodies. Each sub-step must end on the bytes of MuJoCo's own."""
    import mujoco

    rng = np.random.default_rng(seed)
    bodies = "".join(
        BODY.format(
            *rng.uniform([0.05, -0.08, 0.03], [0.2, 0.08, 0.25]),
            *rng.uniform(0, 90, 3),
            rng.choice(["box", "ellipsoid", "capsule"]),
            rng.choice([1, 3, 4, 6]),
        )
        for _ in range(n_bodies)
    )
    model = mujoco.MjModel.from_xml_string(HEAP.format(cone=cone, bodies=bodies, more=more))
    ours, theirs = mujoco.MjData(model), mujoco.MjData(model)
    solving, left_to_mujoco = solver.Solver(model, ours), []
    in_mujoco = solving._solve_in_mujoco
    solving._solve_in_mujoco = lambda runs: left_to_mujoco.append(in_mujoco(runs))
    for sub_step in range(sub_steps):
        controls = 2 * np.sin([sub_step / 30, sub_step / 11]) + rng.normal(0, 0.3, 2)
        mujoco.mj_forward(model, theirs)
        mujoco.mj_forward(model, theirs)
        theirs.ctrl[:] = controls
        mujoco.mj_step(model, theirs)

        mujoco.mj_step1(model, ours)
        solving.note_controls(False)
        ours.ctrl[:] = controls
        solving.note_controls(True)
        solving.solve(2)
        mujoco.mj_Euler(model, ours)
        for field in ("qpos", "qvel", "qacc_warmstart", "qfrc_constraint"):
            assert getattr(ours, field).tobytes() == getattr(theirs, field).tobytes(), sub_step
    return len(left_to_mujoco)


@pytest.mark.parametrize("cone", ["elliptic", "pyramidal"])
@pytest.mark.parametrize("n_bodies", [0, 1, 4, 9])
def test_the_compiled_solver_gives_the_bytes_of_mujocos(solver, cone, n_bodies):
    for seed in range(3):
        assert play(solver, seed, n_bodies, cone) < solver.CHECKED_SUB_STEPS + 20


@pytest.mark.parametrize(
    ("n_bodies", "more"),
    [
        (10, ""),  # 62 degrees of freedom, for which MuJoCo's matrices are sparse.
        (2, '<equality><joint joint1="a" joint2="b"/></equality>'),
        (2, '<option noslip_iterations="2"/>'),
        (2, '<option solver="CG"/>'),
        (2, '<option><flag constraint="disable"/></option>'),
    ],
)
def test_mujoco_solves_what_the_compiled_solver_does_not_cover(solver, n_bodies, more):
    assert play(solver, 0, n_bodies, more=more, sub_steps=60) == 60


def test_a_mujoco_that_rounds_otherwise_solves_everything(solver, monkeypatch):
    solve = solver.solve_thrice

    def one_bit_off(workspace, *arrays):
        is_solved = solve(workspace, *arrays)
        workspace["qfrc"][0, 0] = np.nextafter(workspace["qfrc"][0, 0], np.inf)
        return is_solved

    monkeypatch.setattr(solver, "solve_thrice", one_bit_off)
    assert play(solver, 0, 4, sub_steps=60) == 60


@pytest.mark.parametrize(
    "names",
    [("no_such_function",), ("scipy_cblas_dgemv64_",)],
    ids=["missing", "other bytes"],
)
def test_a_blas_that_is_not_numpys_is_refused_with_the_key_that_helps(solver, names, monkeypatch):
    from galahad.sim.fast import blas, world

    monkeypatch.setattr(blas, "GEMV_NAMES", names)
    monkeypatch.setattr(blas, "dot", lambda _, matrix, vector: np.nextafter(matrix @ vector, 9))
    monkeypatch.setattr(world, "numpy_gemv", blas.numpy_gemv.__wrapped__)
    with pytest.raises(InputError, match=r"BLAS.* sim=stock"):
        FastSimulator().open(find_task("libero_object", "milk"))
