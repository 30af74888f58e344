import json
import subprocess
import sys

import pytest

import galahad
from galahad.api.results import Results, load
from galahad.errors import InputError
from galahad.records.pin import read_pin
from galahad.records.schema import Status
from tests.command import ROOT, environment
from tests.reporting.folders import HOSTILE, episodes, in_turn, make_run

pytestmark = pytest.mark.slow


def test_it_gives_what_the_folder_holds_from_any_working_directory(run_copy, monkeypatch):
    monkeypatch.chdir(run_copy.parent)
    results = Results("run")
    monkeypatch.chdir("/")
    assert results.folder == run_copy and results.complete
    assert results.summary == json.loads((run_copy / "summary.json").read_text())
    assert results.episodes.equals(galahad.load_episodes(run_copy))
    assert results.metrics["planned"] == 6
    answer = " ".join((run_copy / "tally.txt").read_text().partition("\n\n")[0].split())
    assert repr(results) == f"<Results: {run_copy}, 6 of 6 episodes scored, complete. {answer}>"


def test_it_reads_nothing_until_asked_but_load_refuses_at_once(tmp_path):
    Results(tmp_path / "later")
    with pytest.raises(InputError, match="later is not a folder"):
        load(tmp_path / "later")
    with pytest.raises(InputError, match="at least one"):
        load()


def test_of_several_runs_the_worst_ending_shows(tmp_path):
    stopped = Status(state="incomplete", cause="The server died.", exit_code=1)
    good = make_run(tmp_path / "a", episodes("COMPLETED_B", 2))
    bad = make_run(tmp_path / "b", in_turn(("KEPT_A", 1), ("error", 1)), "other", status=stopped)
    results = load(good.path, bad.path)
    assert results.status == stopped and not results.complete
    assert "3 of 4 episodes scored" in repr(results) and "1 ended in an error" in repr(results)
    with pytest.raises(InputError, match="2 folders"):
        _ = results.folder


def test_in_a_notebook_a_users_text_stays_text(tmp_path):
    run = make_run(tmp_path / "a", episodes("COMPLETED_B", 2), HOSTILE, caveats=[HOSTILE])
    page = load(run.path)._repr_html_()
    assert "<td>2 of 2</td><td>100%</td>" in page and "&lt;img src=x" in page and "<img" not in page


def test_rescoring_gives_new_results_and_leaves_the_first(run_copy, capfd):
    first = load(run_copy)
    second = first.rescore({"detector": "settled", "detector.window": 5}, quiet=True)
    assert set(second.episodes.detector) == {"settled"}
    assert set(first.episodes.detector) == set(load(run_copy).episodes.detector) == {"predicate"}
    assert load(run_copy, scores=second.scores).summary == second.summary
    with pytest.raises(InputError, match="Name a detector"):
        first.rescore({})
    assert capfd.readouterr() == ("", "")


def test_a_pin_and_a_report_replace_no_record(run_copy, tmp_path):
    results = load(run_copy)
    assert read_pin(results.pin(str(tmp_path / "pin.yaml"))).n_episodes == 6
    with pytest.raises(InputError, match="is not a pin"):
        results.pin(run_copy / "manifest.json")
    other = make_run(tmp_path / "other", episodes("KEPT_A", 1))
    with pytest.raises(InputError, match="tally of its own"):
        results.report(other.path)
    assert "1 episode" in load(other.path).report(tmp_path / "paper").read_text()


@pytest.mark.simulator
@pytest.mark.long
def test_an_audit_and_a_video_keep_the_simulator_out_of_the_caller(tmp_path):
    program = """
import shutil, sys
from galahad.api.results import load
shutil.rmtree(shutil.copytree(sys.argv[1], "run") + "/verify")
results = load("run")
assert results.episodes.audit.isna().all()
assert results.audit(quiet=True) and set(results.episodes.audit) == {"agrees"}
stills = results.video(size=128, stills_only=True, quiet=True)
assert stills and all(path.stat().st_size for path in stills)
assert not {"mujoco", "robosuite", "libero.libero.envs", "OpenGL"} & set(sys.modules)
"""
    command = [sys.executable, "-c", program, ROOT / "tests/fixtures/format-1/sweep/0"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
