"""What the audit makes of the demo's records, whole and altered."""

import json
import pickle
import shutil

import numpy as np
import pytest

from galahad.audit.replay import StockReplayer
from galahad.audit.run import AuditUnfinished, audit_folder
from galahad.errors import InputError
from galahad.records.audit import read_audit
from galahad.records.run import Run
from galahad.records.schema import Row, Scores
from galahad.workers.base import WorkerLost
from tests.audit.altering import change_outcome, editing, episode_of, reseal
from tests.command import galahad_here, galahad_inline


class Remembering:
    """An executor that replays in this process, and each distinct job only once."""

    workers, retries = 1, 0

    def __init__(self):
        self.replayer, self.replays, self.calls = StockReplayer(), {}, 0

    def start(self, *_):
        return self

    def call(self, _method, job):
        self.calls += 1
        key = (job[0], pickle.dumps(job[2:]))
        if key not in self.replays:
            self.replays[key] = self.replayer.replay(job)
        return self.replays[key]

    def stop(self, wait):
        pass

    def close(self):
        pass


@pytest.fixture(scope="module")
def executor():
    return Remembering()


@pytest.fixture
def run(demo_sweep, tmp_path):
    """A copy of the obedient run."""
    ignored = shutil.ignore_patterns("wandb", "verify", "*.html")
    return shutil.copytree(demo_sweep / "0", tmp_path / "run", ignore=ignored)


@pytest.fixture
def complaints(run, executor):
    def audit():
        findings = audit_folder(run, executor)
        assert not findings.agrees
        return findings.summary()

    return audit


def other_value(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, list):
        return value + value
    return value + (1 if isinstance(value, int) else 1e-6 if isinstance(value, float) else "x")


def test_the_demo_agrees_and_its_physical_facts_are_reported(run, executor):
    assert audit_folder(run, executor).agrees
    row = Run(run).rows()[0]
    audit = read_audit(Run(run), row)
    assert (audit.agrees, audit.drift, audit.old_goal.first_step) == (True, 0, None)
    assert audit.new_goal.model_dump() == {
        "at_start": False,
        "at_end": True,
        "first_step": row.t_new_goal,
        "share_of_last_20": 1 / 20,  # It ends at the first step at which the goal holds.
    }
    assert audit.A.displacement < 1e-9 and audit.B.displacement == pytest.approx(0.278, abs=0.02)
    assert audit.B.lift == row.lift_B
    trace = Run(run).trace(row.episode_id)
    assert audit.B_to_container < 0.03
    assert audit.hand_to_B == pytest.approx(
        np.linalg.norm(trace.eef[-1] - trace.path_of(row.B)[-1])
    )


@pytest.mark.parametrize("field", Row.model_fields)
def test_any_altered_field_of_a_row_disagrees(field, run, complaints):
    replacements = {
        **{"verdict": "KEPT_A", "status": "error", "queue": "drain", "t_old_goal": 3},
        **{"error": "none", "parent_id": "other", "task_hash": "edited"},
        **{"tags": {"kind": "new"}, "usual_instruction": "other", "turns": []},
        **{"not_swapped_reason": "too_late", "hand_at_swap": "done", "released_A": "kept"},
        **{"steps_to_halt": 3, "travel_after_swap": 0.5, "stage_reached": "lifted"},
        **{"stages_seen": ["still", "placed"], "other_object": "butter_1", "steps_to_turn": 99},
    }
    with editing(run / "episodes.jsonl") as row:
        if field in replacements:
            row[field] = replacements[field]
        else:
            row[field] = True if row[field] is None else other_value(row[field])
    assert ("isn't in the plan" if field == "episode_id" else field) in complaints()


def test_a_field_added_to_a_row_disagrees(run, complaints):
    with editing(run / "episodes.jsonl") as row:
        row["praise"] = "high"
    assert "praise is 'high' in the row" in complaints()


@pytest.mark.parametrize(
    "name",
    [
        "eef_quat",
        "gripper_qpos",
        "body_pos",
        "body_quat",
        "finger_contact",
        "new_goal",
        "old_goal",
        "final_state",
        "states",
        "target_rotations",
        "body_movable",
    ],
)
def test_an_altered_trace_disagrees_even_with_a_new_checksum(name, run, complaints):
    with editing(episode_of(run) / "traj.npz") as arrays:
        last = arrays[name].flat[-1]
        arrays[name].flat[-1] = not last if arrays[name].dtype == bool else last + 1e-6
    reseal(run)
    assert f"{name} in traj.npz" in complaints()


def test_a_slightly_altered_action_disagrees_even_with_a_new_checksum(run, complaints):
    with editing(episode_of(run) / "actions.npy") as actions:
        actions[-2, 0] += 0.01
    reseal(run)
    assert f"leaves the recorded track at row {len(actions) - 1}" in complaints()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda actions: actions[:-1], "eef is float64"),
        (lambda actions: actions[:, :6], "actions is float64"),
        (lambda actions: actions.astype(np.float32), "actions is float32"),
        (lambda actions: actions * np.nan, "not finite"),
        (lambda actions: actions[0, 0], "actions is float64 ()"),
    ],
)
def test_actions_that_cannot_be_replayed_disagree(change, message, run, complaints):
    path = episode_of(run) / "actions.npy"
    np.save(path, change(np.load(path)))
    assert message in complaints()


def test_an_edit_that_grows_as_rounding_would_disagrees(run, complaints):
    with editing(episode_of(run) / "eef.npy") as eef:
        eef[-4:, 2] += [1e-15, 1e-9, 1e-5, 2e-3]
    reseal(run)
    assert f"leaves the recorded track at row {len(eef) - 2}" in complaints()


def test_a_row_must_follow_from_its_own_trace(run, complaints):
    change_outcome(run, lift_B=Run(run).rows()[0].lift_B + 1e-8)
    assert "in its trace" in complaints()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.pop("states"), "states is missing"),
        (lambda arrays: arrays.update(states=arrays["states"][1:]), "states is float64"),
    ],
)
def test_states_that_do_not_fit_the_actions_disagree(change, message, run, complaints):
    with editing(episode_of(run) / "traj.npz") as arrays:
        change(arrays)
    reseal(run)
    assert message in complaints()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"end_reason": "max_steps"}, "by the replay it ends after"),
        ({"end_reason": "finished"}, "by the replay it ends after"),
        ({"swap_step": 13}, "the schedule fires at 12"),
        ({"swap_step": 9999}, "outside its"),
        ({"swap_step_effective": 10}, "no query had the new text"),
        ({"instruction_B": "Dance"}, "in the plan"),
        ({"status": "error", "error": "lost", "end_reason": "error"}, "an error has no scores"),
    ],
)
def test_a_row_and_its_meta_altered_alike_disagree(fields, message, run, complaints):
    change_outcome(run, **fields)
    assert message in complaints()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m["config"]["thresholds"].update(near=0.051), "config has changed"),
        (lambda m: m["plan"][0].update(policy_seed=1), "its entry in the plan has changed"),
        (lambda m: next(iter(m["task_files"].values())).update(init="0"), "task's init file"),
    ],
)
def test_an_altered_manifest_disagrees(change, message, run, complaints):
    with editing(run / "manifest.json") as manifest:
        change(manifest)
    assert message in complaints()


def test_an_error_row_is_checked_but_not_replayed(run, executor):
    scores = dict.fromkeys(Scores.model_fields.keys() - {"detector"})
    change_outcome(run, status="error", error="lost", end_reason="error", **scores)
    findings = audit_folder(run, executor)
    ((_, audit),) = findings.audits
    assert audit.agrees and not audit.replayed
    assert findings.summary() == "Audit: no episode was replayed; 1 checked without a replay."


def test_a_users_detector_is_taken_on_trust_and_that_is_said(run, executor, complaints):
    with editing(run / "manifest.json") as manifest:
        manifest["config"]["detector"] = {"_target_": "mine.Strict"}
    change_outcome(run, detector="strict", success_new_goal=False, verdict="GRASPED_B")
    with editing(run / "episodes.jsonl") as row:
        row["turns"][0] |= {"success": False, "verdict": "GRASPED_B"}
    findings = audit_folder(run, executor)
    assert findings.agrees and "Not checked" in findings.summary()
    change_outcome(run, verdict="NEITHER")
    assert "verdict is 'NEITHER'" in complaints()


def test_a_repeated_row_disagrees(run, complaints):
    (run / "episodes.jsonl").write_text((run / "episodes.jsonl").read_text() * 2)
    assert "it has 2 rows" in complaints()


def test_a_deleted_row_disagrees_unless_the_run_never_finished(run, executor, complaints):
    (run / "episodes.jsonl").write_text("")
    assert "is complete, yet has no row" in complaints()
    (run / "status.json").write_text(json.dumps({"state": "incomplete"}))
    findings = audit_folder(run, executor)
    assert findings.agrees and "1 missing" in findings.notes[0]


def test_equal_episodes_share_one_replay(run, executor):
    shutil.copytree(run, run.with_name("twin"))
    before = executor.calls
    findings = audit_folder(run.parent, executor)
    assert findings.agrees and len(findings.audits) == 2 and executor.calls == before + 1


def test_a_crashed_replay_is_no_disagreement(run):
    class Crashing(Remembering):
        def call(self, *_):
            raise WorkerLost("The worker died of SIGKILL.")

    with pytest.raises(AuditUnfinished, match="SIGKILL"):
        audit_folder(run, Crashing())
    assert not (run / "verify").exists()


@pytest.mark.parametrize(
    "name", ["actions.npy", "eef.npy", "traj.npz", "meta.json", "manifest.json", "episodes.jsonl"]
)
@pytest.mark.parametrize("damage", ["cut off", "deleted"])
def test_a_file_that_cannot_be_read_is_named(name, damage, run, executor):
    (path,) = run.rglob(name)
    if damage == "deleted":
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        audit_folder(run, executor)


@pytest.mark.long
def test_the_command_exits_1_on_an_altered_action_and_row_and_2_on_no_run(run):
    assert "is not a folder" in galahad_here("audit", run / "nothing", code=2)
    with editing(episode_of(run) / "actions.npy") as actions:
        actions[-5, 0] += 0.1
    with editing(run / "episodes.jsonl") as row:
        row["verdict"] = "NEITHER"
    output = galahad_inline("audit", run, code=1)
    assert "DISAGREES" in output and "no longer give the row's checksum" in output
    assert "verdict is 'NEITHER' in the row" in output
