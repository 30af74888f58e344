import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from galahad.config.compose import compose
from galahad.experiment.plan import make_plan
from galahad.records.run import find_runs
from study.design import DESIGNS
from study.wordings import OTHER_NAMES, TRAINED, write_held_out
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


def test_only_the_full_design_measures_on_held_out_rows():
    for name, design in DESIGNS.items():
        assert {row >= 25 for row in design.rows} == {name == "full"}


def test_no_held_out_wording_is_trained_on(tmp_path):
    write_held_out(tmp_path / "wordings.csv")
    overrides = DESIGNS["full"].measurements(tmp_path / "wordings.csv")["deconfounded/wordings"]
    plan = list(make_plan(compose(overrides)))
    assert len({(each.task, each.trial) for each in plan}) == len(plan) == 100
    trained = {each.format(name) for each in TRAINED for name in OTHER_NAMES}
    assert not trained & {each.instruction_A.lower() for each in plan}


@pytest.mark.long
def test_the_tiny_study_runs_resumes_and_refuses_other_weights(tmp_path):
    pytest.importorskip("lerobot")

    def study():
        command = [sys.executable, "-m", "study", "tiny", "--workers=1", f"--out={tmp_path}"]
        return subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)

    first = study()
    assert first.returncode == 0, first.stderr
    tables = (tmp_path / "tiny/tables.md").read_text()
    assert "swap: completed the new instruction" in tables
    rows = [row for run in find_runs(tmp_path / "tiny") for row in run.rows()]
    assert [(row.status, row.privileged, row.scripted) for row in rows] == [
        ("ok", False, False)
    ] * 4
    for run in find_runs(tmp_path / "tiny"):
        served = json.loads((run.path / "manifest.json").read_text())["config"]["policy"]
        assert served["trained_on"] == Path(served["path"]).name == run.path.parent.name

    shutil.rmtree(tmp_path / "tiny/confounded/swap")
    assert study().returncode == 0
    assert (tmp_path / "tiny/tables.md").read_text() == tables

    networks = tmp_path / "networks"
    shutil.copy(networks / "confounded/model.safetensors", networks / "deconfounded")
    assert "other weights" in study().stderr
