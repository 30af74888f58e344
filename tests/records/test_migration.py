"""A later release adds a field to every record and moves a class. Format 1 must not notice."""

import json
import pickle
import shutil
import subprocess
import sys

import pytest

from galahad.audit.run import open_cases
from galahad.config.compose import compose
from galahad.config.settings import RunConfig
from galahad.experiment.plan import make_plan
from galahad.records.audit import row_hash
from galahad.records.hashing import hash_value
from galahad.records.migration import ADDED_KEYS, as_stored, parse_row
from galahad.records.pin import pin_of
from galahad.records.run import Run
from galahad.records.writer import as_lines
from galahad.sim.contract import Contract
from tests.command import ROOT, environment

pytestmark = pytest.mark.slow

FIXTURE = ROOT / "tests" / "fixtures" / "format-1"
STORED = json.loads((FIXTURE / "sweep" / "0" / "episodes.jsonl").read_text())
IN_THE_LATER_RELEASE = """
import sys
from pathlib import Path
import galahad
from galahad.audit.run import open_cases
from galahad.config.settings import RunConfig
from galahad.experiment.plan import make_plan
from galahad.records.audit import read_audit
from galahad.records.pin import read_pin
from galahad.records.run import Run
from galahad.records.writer import RunWriter

run = Run(Path("format-1/sweep/0"))
(row,) = run.rows()
assert galahad.__file__.startswith(str(Path.cwd())) and row.added_to_Scores == 7
assert read_audit(run, row).agrees
(case,) = open_cases(run, [row])
assert case.faults == () and case.rules.schedule_name == "at_step"
for config in (run.manifest.config, read_pin(Path("format-1/pin.yaml")).jobs[0].config):
    assert config["swap"]["_target_"] == "galahad.experiment.triggers.AtStep"
    assert [each.episode_id for each in make_plan(RunConfig.check(config))] == [row.episode_id]
RunWriter(run.path).sort_rows()
"""


def test_stored_audits_ids_and_bytes_outlive_new_fields_and_a_moved_class(tmp_path):
    for name in ("galahad", "conf"):
        shutil.copytree(ROOT / name, tmp_path / name)
    copy = shutil.copytree(FIXTURE, tmp_path / "format-1")
    schema = tmp_path / "galahad/records/schema.py"
    text = schema.read_text()
    for model in ("Identity", "Episode", "RolloutOutcome", "Scores", "PolicyTraits", "Setup"):
        end = text.index("\n\n\nclass ", text.index(f"class {model}("))
        text = f"{text[:end]}\n    added_to_{model}: int = 7{text[end:]}"
    schema.write_text(text)
    old, new = "galahad.experiment.schedules", "galahad.experiment.triggers"
    (tmp_path / "galahad/experiment/schedules.py").rename(tmp_path / f"{new.replace('.', '/')}.py")
    for path in (*(tmp_path / "conf/swap").iterdir(), *(tmp_path / "galahad").rglob("*.py")):
        path.write_text(path.read_text().replace(old, new))
    formats = tmp_path / "galahad/records/migration.py"
    moved = f"MOVED_TARGETS = {{'{old}.AtStep': '{new}.AtStep',"
    formats.write_text(formats.read_text().replace("MOVED_TARGETS = {", moved))

    command = [sys.executable, "-c", IN_THE_LATER_RELEASE]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True)
    for path in (each for each in FIXTURE.rglob("*") if each.is_file()):
        assert (copy / path.relative_to(FIXTURE)).read_bytes() == path.read_bytes(), path


def test_an_old_config_gets_every_key_that_it_lacks_as_it_ran():
    old = Run(FIXTURE / "sweep" / "0").manifest.config
    today = compose(["task.as_base=false"]).model_dump(mode="json")
    for section, added in ADDED_KEYS.items():
        assert added.items() <= (today[section] if section else today).items()
    assert old.keys() == today.keys()
    for section in ("task", "swap", "thresholds", "executor"):
        assert old[section].keys() == today[section].keys()


def test_a_reported_field_whose_name_was_taken_later_keeps_its_value_and_its_hash():
    stored = STORED | {"turns": 4, "change": "mine", "cost": 0.5}
    row = parse_row(json.dumps(stored))
    assert (row.turns, row.change) == (None, None)
    assert row.model_extra == {"model_turns": 4, "reported_change": "mine", "cost": 0.5}
    assert row_hash(row) == hash_value(stored)
    assert json.loads(as_lines([row])) == stored


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({}, None),
        ({"swap_step_effective": None, "t_new_goal": None}, "never_heard"),
        ({"swap_step_effective": None, "end_reason": "policy_finished"}, None),
        ({"swap_step_effective": None, "schedule": "placebo"}, None),
        (
            {"new_goal": STORED["old_goal"] + STORED["new_goal"], "end_reason": "old_goal"},
            "cut_off",
        ),
    ],
)
def test_a_row_that_format_1_rated_wrongly_is_left_out(changes, reason):
    stored = STORED | changes
    row = parse_row(json.dumps(stored))
    assert row.not_swapped_reason == reason
    assert row.verdict == ("NOT_SWAPPED" if reason else "COMPLETED_B")
    copied = pickle.loads(pickle.dumps(row))  # As it reaches a worker.
    assert (as_stored(copied).verdict, as_stored(copied).not_swapped_reason) == (
        "COMPLETED_B",
        None,
    )
    assert row_hash(copied) == hash_value(stored)
    assert json.loads(as_lines([copied])) == stored


class OwnContract(Contract):
    pass


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_run_of_a_users_own_contract_keeps_its_protocol(tmp_path, version):
    folder = shutil.copytree(FIXTURE.with_name(f"format-{version}") / "sweep/0", tmp_path / "run")
    stored = json.loads((folder / "manifest.json").read_text())
    stored["config"]["env"]["_target_"] = f"{__name__}.OwnContract"
    (folder / "manifest.json").write_text(json.dumps(stored))
    manifest = Run(folder).manifest
    (planned,) = make_plan(RunConfig.check(manifest.config))
    assert (planned.collisions, planned.fresh_budget) == ("native", False)
    assert planned.episode_id == manifest.plan[0].episode_id


def test_an_audit_and_a_pin_are_of_the_stored_verdict(tmp_path):
    folder = shutil.copytree(FIXTURE / "sweep" / "0", tmp_path / "run")
    unheard = STORED | {"swap_step_effective": None, "t_new_goal": None}
    (folder / "episodes.jsonl").write_text(json.dumps(unheard) + "\n")
    run = Run(folder)
    assert run.rows()[0].verdict == "NOT_SWAPPED"
    assert open_cases(run, run.rows())[0].row.verdict == "COMPLETED_B"
    assert pin_of(folder).jobs[0].episodes[0].expected.verdict == "COMPLETED_B"
