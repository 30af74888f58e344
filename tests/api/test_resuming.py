import json
import shutil

import pytest

from galahad.api.endings import RunStopped
from galahad.api.results import load
from galahad.api.resuming import resume
from galahad.errors import InputError
from galahad.records.hashing import hash_value
from galahad.records.run import Run
from galahad.tracking.wandb_runs import Tracker
from tests.command import DEMO_CELL, DRIFTER, SHORT, fake, fake_run, galahad_here, tree_bytes

pytestmark = pytest.mark.slow


def kill(folder, rows_left=3):
    lines = (folder / "episodes.jsonl").read_text().splitlines(keepends=True)
    (folder / "episodes.jsonl").write_text("".join(lines[:rows_left]))
    (folder / "status.json").write_text('{"state": "running"}')


def edit_manifest(folder, change):
    manifest = json.loads((folder / "manifest.json").read_text())
    change(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_killed_run_is_finished_in_silence(whole_run, run_copy, capfd):
    kill(run_copy)
    assert not load(run_copy).complete
    results = resume(str(run_copy), overrides={"executor.workers": 2}, quiet=True)
    assert results.complete and results.status.exit_code == 0
    assert results.summary == json.loads((run_copy / "summary.json").read_text())
    assert tree_bytes(run_copy) == tree_bytes(whole_run)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["traj.npz", "meta.json", "actions.npy", "heard.json"])
def test_a_damaged_episode_is_run_again_and_nothing_is_lost(whole_run, run_copy, name):
    rows = Run(run_copy).rows()
    (Run(run_copy).episode_dir(rows[4].episode_id) / name).write_bytes(b"PK")
    before = {row.episode_id: Run(run_copy).episode_files(row.episode_id) for row in rows[3:]}
    with pytest.raises(InputError, match=r"is damaged.*galahad resume"):
        load(run_copy).pin(run_copy.parent / "pin.yaml")

    assert f"{rows[4].episode_id} is damaged" in galahad_here("resume", run_copy)
    assert tree_bytes(run_copy) == tree_bytes(whole_run)
    assert len(Run(run_copy).attempts()) == 6 + 3
    for row in rows[3:]:
        kept = run_copy / "damaged" / f"{row.episode_id}.1"
        assert {p.name: p.read_bytes() for p in (kept / "files").iterdir()} == before[
            row.episode_id
        ]
        assert json.loads((kept / "row.json").read_text())["checksum"] == row.checksum


def test_a_refused_resume_moves_nothing(run_copy):
    next(run_copy.glob("episodes/*/traj.npz")).write_bytes(b"PK")
    edit_manifest(run_copy, lambda manifest: manifest["versions"].update(mujoco="3.4.0"))
    before = tree_bytes(run_copy)
    with pytest.raises(InputError, match=r"versions\.mujoco"):
        resume(run_copy)
    assert tree_bytes(run_copy) == before


def test_a_damaged_audit_is_set_aside(run_copy):
    audit = Run(run_copy).audit_path(Run(run_copy).rows()[0].episode_id)
    audit.parent.mkdir()
    audit.write_text("{")
    assert resume(run_copy).complete and len(Run(run_copy).attempts()) == 6
    assert next(run_copy.glob("damaged/*/audit.json")).read_text() == "{"


def test_rescoring_shows_a_damaged_episode_as_left_out(run_copy):
    next(run_copy.glob("episodes/*/traj.npz")).write_bytes(b"PK")
    shown = galahad_here("rescore", run_copy, "detector=settled")
    summary = load(run_copy, scores="settled").summary
    assert (summary["planned"], summary["n"], summary["error"]) == (6, 5, 1)
    assert "is damaged" in shown and any("damaged" in each for each in summary["caveats"])


def test_a_bundle_is_neither_resumed_nor_rescored_in_part(run_copy):
    (run_copy / "bundle.json").write_text("{}")
    shutil.rmtree(next(run_copy.glob("episodes/*")))
    with pytest.raises(InputError, match="is a bundle"):
        resume(run_copy)
    with pytest.raises(InputError, match="no random sample"):
        load(run_copy).rescore({"detector": "settled"})


def test_an_environment_that_has_grown_since_is_no_change(whole_run, run_copy):
    def as_an_earlier_release_wrote_it(manifest):
        manifest["versions"]["galahad"] = "0.0.9"
        del manifest["versions"]["numpy"], manifest["traits"]["has_memory"]
        del manifest["contract"]["values"]["gripper"], manifest["contract"]["sources"]["gripper"]
        manifest["contract"]["hash"] = hash_value(manifest["contract"]["values"])

    kill(run_copy)
    edit_manifest(run_copy, as_an_earlier_release_wrote_it)
    assert resume(run_copy).complete and tree_bytes(run_copy) == tree_bytes(whole_run)
    log = (run_copy / "galahad.log").read_text()
    assert "begun by galahad 0.0.9" in log and "not fully checked: versions.numpy" in log


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda manifest: manifest["serving"].update(gone=1), "serving.gone: was 1, is None"),
        (lambda manifest: manifest["traits"].update(scripted=True), "traits.scripted"),
        (lambda manifest: manifest["contract"].update(hash="0"), "contract.hash"),
    ],
)
def test_a_stored_key_that_has_changed_or_gone_is_refused(run_copy, change, cause):
    kill(run_copy)
    edit_manifest(run_copy, change)
    with pytest.raises(InputError, match=cause):
        resume(run_copy)


@pytest.mark.parametrize("policy", [lambda observation: [0] * 7, "idle"])
def test_another_policy_is_refused(run_copy, policy):
    with pytest.raises(InputError, match="was run with policy=drifter"):
        resume(run_copy, policy)


def test_a_run_that_stops_again_raises_with_its_results(tmp_path):
    fake_run(
        tmp_path, *DRIFTER, *DEMO_CELL, *SHORT, "task.trials=3", "policy.trouble=fatal", code=1
    )
    with pytest.raises(RunStopped, match="The server is down") as stopped:
        resume(tmp_path)
    assert stopped.value.results.summary["missing"] == 1


@pytest.fixture
def sweep(tmp_path):
    jobs = fake(*DRIFTER, *DEMO_CELL, *SHORT, "swap.step=5,15")
    galahad_here("-m", *jobs, f"hydra.sweep.dir={tmp_path / 'sweep'}")
    return tmp_path / "sweep"


def test_from_python_wandb_is_off_unless_asked_for(sweep, monkeypatch):
    def switch_on(manifest):
        manifest["config"]["wandb"]["mode"] = "online"
        manifest["config_hash"] = hash_value(manifest["config"])

    modes = []
    monkeypatch.setattr(Tracker, "note_progress", lambda self: None)
    monkeypatch.setattr(Tracker, "finish", lambda self, *_: modes.append(self._option["mode"]))
    edit_manifest(sweep / "0", switch_on)
    for overrides, expected in (({}, []), ({"wandb": "offline"}, ["offline"] * 2)):
        kill(sweep / "0", 0)
        assert resume(sweep, overrides=overrides).complete and modes == expected


def test_a_linked_job_is_resumed_pinned_and_held_against_its_siblings(sweep, tmp_path):
    elsewhere = (sweep / "0").rename(tmp_path / "elsewhere")
    (sweep / "0").symlink_to(elsewhere)
    kill(elsewhere, 0)
    results = resume(sweep)
    assert results.summary["n"] == json.loads((sweep / "summary.json").read_text())["n"] == 2
    assert results.pin(tmp_path / "pin.yaml").read_text().count("track:") == 2

    shutil.rmtree(sweep / "1")
    edit_manifest(elsewhere, lambda manifest: manifest["versions"].update(mujoco="3.4.0"))
    with pytest.raises(InputError, match=r"(?s)Job 1.*versions\.mujoco"):
        resume(sweep)

    elsewhere.rename(tmp_path / "unmounted")
    for command in (["resume", sweep], ["pin", sweep, "--out", tmp_path / "pin.yaml"]):
        assert "elsewhere, which is missing" in galahad_here(*command, code=2)
