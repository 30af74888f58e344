import json
import shutil
import signal

import numpy as np
import pytest

from galahad.api.resuming import resume
from galahad.records.pin import pin_of
from galahad.records.run import Run, find_runs
from tests.command import (
    DEMO_CELL,
    DRIFTER,
    ROOT,
    SHORT,
    fake,
    fake_run,
    galahad,
    galahad_here,
    launch,
    rows_of,
    tree_bytes,
    wait_for_rows,
)
from tests.tracking.wandb_reader import read_wandb

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("size", "kills"),
    [
        pytest.param(
            ["sim=fake", "env.max_steps=400", "task.names=[milk]", "task.trials=8"],
            [2, 10],
            id="16",
        ),
        pytest.param(
            ["task.trials=10", "swap.n_decoys=2"], [70, 199, 320], id="400", marks=pytest.mark.long
        ),
    ],
)
@pytest.mark.long
def test_a_killed_sweep_resumes_to_the_same_bytes(tmp_path, size, kills):
    sweep = ("-m", *DRIFTER, "policy.speed=0.2,0.4", *SHORT, *size, "audit=none")
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    galahad_here(*sweep, "wandb=disabled", f"hydra.sweep.dir={whole}")

    arguments = (*sweep, "executor.workers=2", f"hydra.sweep.dir={killed}")
    for rows in kills:
        process = launch(*arguments)
        wait_for_rows(process, killed, rows)
        process.send_signal(signal.SIGKILL)
        process.wait()
        arguments = ("resume", killed)
    galahad("resume", killed)

    for unbroken, resumed in zip(find_runs(whole), find_runs(killed), strict=True):
        assert tree_bytes(resumed.path) == tree_bytes(unbroken.path)
        logged_ids = [row["episode_id"] for row in read_wandb(resumed.path).table()]
        assert sorted(logged_ids) == sorted(each.episode_id for each in resumed.manifest.plan)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resume")
    np.save(folder / "actions.npy", np.random.default_rng(0).uniform(-1, 1, (20, 7)))
    overrides = ("policy=replay", "policy.actions=actions.npy", "task.names=[milk]", *SHORT)
    fake_run(folder / "run", *overrides, "task.trials=2", "experiment=counterfactual", cwd=folder)
    return folder / "run"


@pytest.fixture
def torn(finished, tmp_path):
    """As a kill leaves it in the midst of writing the second counterfactual's rows."""
    folder = shutil.copytree(finished, tmp_path / "run")
    lines = (folder / "episodes.jsonl").read_text().splitlines(keepends=True)
    (folder / "episodes.jsonl").write_text("".join(lines[:4]) + lines[4][:50])
    (folder / "status.json").write_text('{"state": "running"}')
    return folder


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_counterfactual_is_resumed_as_one_and_from_any_folder(finished, torn):
    galahad_here("resume", torn, "executor.workers=2")
    assert tree_bytes(torn) == tree_bytes(finished)
    rerun = [attempt.episode_id for attempt in Run(torn).attempts()[6:]]
    assert rerun == [row["episode_id"] for row in rows_of(torn)[3:]]
    assert "already complete" in galahad_here("resume", torn)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda manifest: manifest["config"].update(seed=1),
            "config in manifest.json has been edited",
        ),
        (
            lambda manifest: manifest["versions"].update(mujoco="3.4.0"),
            "versions.mujoco: was 3.4.0",
        ),
        (lambda manifest: manifest["serving"].update(actions_sha256="0"), "serving.actions_sha256"),
        (lambda manifest: manifest["plan"][-1].update(env_seed=1), "no longer gives the plan"),
    ],
)
def test_a_changed_experiment_is_refused_and_nothing_is_lost(torn, change, cause):
    edit_manifest(torn, change)
    before = tree_bytes(torn)
    assert cause in galahad_here("resume", torn, code=2)
    assert tree_bytes(torn) == before


def test_an_override_that_would_change_results_is_refused(torn):
    assert "seed can't be changed" in galahad_here("resume", torn, "seed=1", code=2)


def test_an_episode_whose_folder_is_gone_is_run_again(finished, torn):
    shutil.rmtree(Run(torn).episode_dir(Run(torn).rows()[0].episode_id))
    assert "is damaged, so it is run again" in galahad_here("resume", torn)
    assert tree_bytes(torn) == tree_bytes(finished)


def test_a_job_that_never_started_is_held_to_the_weights_of_the_others(tmp_path):
    np.save(tmp_path / "actions.npy", np.zeros((5, 7)))
    overrides = fake("policy=replay", "policy.actions=actions.npy", *DEMO_CELL, *SHORT)
    galahad_here("-m", *overrides, "swap.step=5,15", "hydra.sweep.dir=sweep", cwd=tmp_path)
    shutil.rmtree(tmp_path / "sweep" / "1")
    np.save(tmp_path / "actions.npy", np.ones((5, 7)))
    assert "serving.actions_sha256" in galahad_here("resume", tmp_path / "sweep", code=1)
    assert "holds other runs" in fake_run(tmp_path / "sweep", code=2)


@pytest.mark.simulator
@pytest.mark.long
def test_a_run_of_the_first_release_resumes_to_the_same_track(tmp_path):
    released = ROOT / "tests" / "fixtures" / "format-1" / "sweep" / "0"
    folder = shutil.copytree(released, tmp_path / "run")
    next(folder.glob("episodes/*/traj.npz")).write_bytes(b"PK")
    assert resume(folder).complete
    # That release kept no states, from which a pin takes an episode's beginning.
    newer = {"episodes": {"__all__": {"expected": {"beginning"}}}}
    (now,), (then,) = pin_of(folder).jobs, pin_of(released).jobs
    assert now.model_dump(exclude=newer) == then.model_dump(exclude=newer)
    assert (folder / "manifest.json").read_bytes() == (released / "manifest.json").read_bytes()
