"""A record that was made with the matrix routines of an old processor, audited with this one's."""

import platform
import shutil

import pytest

from galahad.audit.run import audit_folder
from galahad.records.audit import read_audit
from galahad.records.run import Run
from tests.audit.altering import change_outcome, editing, episode_of, reseal
from tests.audit.test_records import Remembering
from tests.command import DEMO_CELL, QUIET, galahad_here, galahad_inline, run_into

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="The kernel is of x86-64.")

STEPS = 11
"""An edit that lasts takes many trials, so these are in the short first and last stretches."""


@pytest.fixture(scope="module")
def recorded(simulator, tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere") / "run"
    short = ("policy=random", "swap.step=4", "env.settle_steps=2", f"env.max_steps={STEPS}")
    run_into(folder, *DEMO_CELL, *short, env={"OPENBLAS_CORETYPE": "Prescott"})
    return folder


@pytest.fixture(scope="module")
def executor():
    return Remembering()


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "run")


def drop_states(run):
    """As before format 3."""
    with editing(episode_of(run) / "traj.npz") as arrays:
        del arrays["states"], arrays["target_rotations"]
    reseal(run)


@pytest.mark.parametrize("has_states", [True, False])
def test_an_honest_record_agrees(run, executor, has_states):
    if not has_states:
        drop_states(run)
    ((_, audit),) = audit_folder(run, executor).audits
    assert audit.agrees and audit.drift > 0


def test_each_false_record_disagrees(recorded, executor, tmp_path):
    """In one folder, so that those with the same states share a replay."""
    edits = {
        "body_pos": (7, 0, 2),
        "finger_contact": (8, 0, 0),
        "old_goal": (-1,),
        "final_state": (-1,),
        "states": (0, 10),  # The first object's x.
    }
    for name, index in edits.items():
        run = shutil.copytree(recorded, tmp_path / name)
        with editing(episode_of(run) / "traj.npz") as arrays:
            arrays[name][index] += True if arrays[name].dtype == bool else 1e-6
        reseal(run)
    audits = {case.run.path.name: audit for case, audit in audit_folder(tmp_path, executor).audits}
    for name in edits:
        assert audits[name].agrees is False
        assert f"{name} in traj.npz differs" in audits[name].disagreements[0]


@pytest.mark.parametrize("has_states", [True, False])
def test_an_altered_action_disagrees(run, executor, has_states):
    with editing(episode_of(run) / "actions.npy") as actions:
        actions[-1, 0] *= 0.99
    reseal(run) if has_states else drop_states(run)
    assert f"leaves the recorded track at row {STEPS}" in audit_folder(run, executor).summary()


def test_an_old_record_that_drifts_to_other_scores_is_undecided(run):
    """Its hand drifts as contact could make it, and then touches what the replay's doesn't."""
    with editing(episode_of(run) / "eef.npy") as eef:
        eef[-2:, 2] += [1.5e-7, 1e-3]
    with editing(episode_of(run) / "traj.npz") as arrays:
        arrays["finger_contact"][-1, :, 0] = True
    drop_states(run)
    change_outcome(run, stage_reached="touched", stages_seen=["still", "approached", "touched"])
    shown = galahad_inline("audit", run, code=2)
    assert "0 of 1 agree" in shown and "1 can't be decided" in shown and "DISAGREES" not in shown
    assert read_audit(Run(run), Run(run).rows()[0]) is None  # So no report counts it either way.


def test_its_pin_comes_out_the_same_but_for_rounding(recorded, tmp_path):
    galahad_here("pin", recorded, "--out", tmp_path / "pin.yaml")
    shown = galahad_inline("reproduce", "pin.yaml", *QUIET, cwd=tmp_path)
    assert "1 of 1 episodes came out the same, 0 bit for bit and 1 but for rounding" in shown
