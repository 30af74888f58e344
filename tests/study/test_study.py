import subprocess
import sys
from collections import Counter

import pytest

from galahad.config.compose import compose
from galahad.experiment.plan import make_plan
from galahad.records.run import find_runs
from study.design import DESIGNS
from tests.command import ROOT, environment


def planned(design, name):
    runs = design.demonstrations().items()
    chosen = (overrides for folder, overrides in runs if folder.startswith(f"{name}/"))
    return [episode for overrides in chosen for episode in make_plan(compose(overrides))]


def test_the_scene_gives_the_target_away_in_one_set_only_and_no_row_is_held_out():
    design = DESIGNS["full"]
    confounded, deconfounded = planned(design, "confounded"), planned(design, "deconfounded")
    assert len(confounded) == len(deconfounded)
    assert max(each.trial for each in confounded + deconfounded) < 25
    assert len({(each.task, each.B or each.A) for each in confounded}) == 10
    targets = Counter((each.task, each.B or each.A) for each in deconfounded)
    assert len(targets) == 60
    assert len(set(targets.values())) == 1


def test_only_the_full_design_evaluates_on_held_out_rows():
    for name, design in DESIGNS.items():
        rows = [row for rows in design.rows_of_seed for row in rows]
        assert {row >= 25 for row in rows} == {name == "full"}


@pytest.mark.long
def test_the_tiny_study_runs_resumes_and_needs_its_audits(tmp_path):
    pytest.importorskip("lerobot")

    def study():
        command = [sys.executable, "-m", "study", "tiny", "--workers=1", f"--out={tmp_path}"]
        return subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)

    first = study()
    assert first.returncode == 0, first.stderr
    tables = (tmp_path / "tiny/tables.md").read_text()
    (run,) = find_runs(tmp_path / "tiny/plain/confounded")
    (row,) = run.rows()
    assert (row.verdict, row.privileged, row.scripted) == ("SUCCESS", True, False)

    run.audit_path(row.episode_id).unlink()
    assert study().returncode == 0
    assert run.audit_path(row.episode_id).exists()
    assert (tmp_path / "tiny/tables.md").read_text() == tables

    audit = run.audit_path(row.episode_id)
    audit.write_text(audit.read_text().replace('"agrees": true', '"agrees": false'))
    assert "has not passed the audit" in study().stderr
