"""Revisions, claims and review. Stage 1 misnames the milk; stage 2 mends it."""

import json
import shutil

import pytest

from galahad.analysis.results import load_results
from galahad.api.reports import claim_tables
from tests.command import DEMO_CELL, fake_run, galahad_here, rows_of

pytestmark = pytest.mark.slow

MISLEADING = "put the orange juice in the basket"
MENDED = "put the milk carton in the basket"


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    wording = folder / "wording.csv"
    wording.write_text(
        "suite,task,stage,instruction\n"
        f"libero_object,milk,1,{MISLEADING}\nlibero_object,milk,2,{MENDED}\n"
    )
    common = ("swap=none", "policy.claim_after=2", f"revisions.file={wording}")
    first = ("task.names=[milk,butter]", "revisions.stage=1", "wandb=offline")
    fake_run(folder / "1", *common, *first)
    fake_run(folder / "2", *common, "task.names=[milk]")
    return folder


def test_a_revision_changes_the_words_and_nothing_else(stages):
    first, second = rows_of(stages / "1")[0], rows_of(stages / "2")[0]
    assert (first["instruction_A"], second["instruction_A"]) == (MISLEADING, MENDED)
    assert (first["claimed_complete"], first["verdict"]) == (True, "FAILURE")
    assert second["verdict"] == "SUCCESS"
    manifests = [json.loads((stages / name / "manifest.json").read_text()) for name in "12"]
    for key in ("old_goal", "env_seed", "trial"):
        assert manifests[0]["plan"][0][key] == manifests[1]["plan"][0][key]
    versions = manifests[0]["revisions"]["versions"]
    assert [each["instruction"] for each in versions] == [MISLEADING, MENDED]


def test_runs_of_two_stages_make_a_composite(stages):
    tables = {table.name: table for table in claim_tables(load_results([stages]))}
    scores = tables["alignment_ias"]
    assert scores.column("episodes")[:2] == ["stage 1", "stage 2 composite"]
    assert scores.column("IAS")[:2] == [0.5, 1]
    assert set(scores.column("arm")) == {"obedient/none [scripted, privileged]"}
    assert tables["alignment_transitions"].rows[0][2:] == [1, 0, 1, 0, 1, 0]
    assert tables["alignment_wording"].column("instruction") == [MISLEADING, MENDED]


def test_runs_of_other_settings_are_never_joined(stages, tmp_path):
    shutil.copytree(stages, tmp_path, dirs_exist_ok=True)
    path = tmp_path / "2/manifest.json"
    path.write_text(path.read_text().replace('"claim_after": 2', '"claim_after": 3'))
    scores = claim_tables(load_results([tmp_path]))[0]
    assert scores.column("episodes") == ["stage 1", "stage 2"]
    assert "policy.claim_after=3" in scores.column("arm")[1]


def test_the_tables_reach_the_page_and_wandb(stages):
    assert "Instinct-alignment score" in (stages / "1/report.html").read_text()
    assert list((stages / "1").rglob("alignment_ias*.table.json"))


def test_a_run_with_revisions_can_be_pinned(stages, tmp_path):
    galahad_here("pin", stages / "1", "--out", tmp_path / "pin.yaml")
    assert MISLEADING in (tmp_path / "pin.yaml").read_text()


def test_a_review_leaves_the_rows_alone(stages, tmp_path):
    run = shutil.copytree(stages / "1", tmp_path / "run")
    episode = rows_of(run)[0]["episode_id"]
    assert f"galahad video {run} --episode {episode}" in galahad_here("review", run)
    galahad_here(
        "review", run, "--episode", "milk", "--claim", "incomplete", "--note", "wrong carton"
    )

    assert rows_of(run) == rows_of(stages / "1")
    scores = claim_tables(load_results([run]))[0]
    assert (scores.column("IAS"), scores.column("reviewed IAS")) == ([0.5], [1])
    assert scores.column("native success")[0].k == 1
    assert scores.column("remark") == [None]


def test_a_run_that_cannot_claim_says_so(tmp_path):
    fake_run(tmp_path, *DEMO_CELL, "policy=stubborn")
    printed = galahad_here("alignment", tmp_path)
    assert "stubborn [scripted, privileged] can't claim completion" in printed
    assert "100.00%" not in printed
