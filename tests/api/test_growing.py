"""A run or a sweep that is grown equals one of the larger size."""

import json
import shutil
from unittest import mock

import pytest

import galahad
from galahad.api.resuming import Resumption
from galahad.errors import InputError
from galahad.records import writer
from galahad.records.hashing import hash_value
from galahad.records.pin import pin_of
from galahad.records.run import MANIFEST, Run
from tests.command import fake, fake_run, galahad_here, tree_bytes

pytestmark = pytest.mark.slow
COIN = ("policy=coin", "task.names=[milk,butter]", "env.settle_steps=0")
PLAIN = (*COIN, "swap=none")
SWITCHED = (*COIN, "swap.n_decoys=2", "swap.step=2", "env.max_steps=8", "task.trials=3")


class Killed(BaseException):
    pass


def grow(folder, *overrides, **options):
    return galahad_here("resume", folder, "same_weights=true", *overrides, **options)


def assert_same_run(grown, whole):
    assert tree_bytes(grown) == tree_bytes(whole)
    assert pin_of(grown) == pin_of(whole)
    ours, theirs = (galahad.load(each) for each in (grown, whole))
    assert ours.complete and ours.metrics == theirs.metrics
    assert (grown / "tally.txt").read_text() == (whole / "tally.txt").read_text()
    assert len(Run(grown).attempts()) == len(Run(whole).manifest.plan)


@pytest.fixture(scope="module")
def sizes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    for trials in (2, 3):
        fake_run(folder / str(trials), *PLAIN, f"task.trials={trials}")
    return folder


@pytest.fixture
def small(sizes, tmp_path):
    return shutil.copytree(sizes / "2", tmp_path / "run")


def test_more_trials_from_python(small, sizes):
    overrides = {"task.trials": 3, "same_weights": True, "executor.workers": 2}
    assert galahad.resume(small, overrides=overrides, quiet=True).metrics["planned"] == 6
    assert_same_run(small, sizes / "3")
    assert "already complete" in grow(small, "task.trials=3")


def test_a_larger_sample_of_a_run_that_stored_its_plan_in_another_order(tmp_path):
    for size in (5, 9):
        fake_run(tmp_path / str(size), *SWITCHED, f"sample={size}")
    manifest = json.loads((tmp_path / "5" / MANIFEST).read_text())
    manifest["plan"].reverse()
    (tmp_path / "5" / MANIFEST).write_text(json.dumps(manifest))
    assert "lacks" in grow(tmp_path / "5", "task.trials=20", code=2)
    grow(tmp_path / "5", "sample=9")
    assert_same_run(tmp_path / "5", tmp_path / "9")


@pytest.mark.parametrize("size", ["task.trials=1", "task.trials=1-9", "sample=3", "task.trials=51"])
def test_a_size_that_loses_episodes_or_cannot_be_changes_nothing(small, size):
    before = {path: path.read_bytes() for path in small.rglob("*.json*")}
    with pytest.raises(InputError, match=r"can only grow|out of range"):
        galahad.resume(small, overrides=[size, "same_weights=true"])
    assert {path: path.read_bytes() for path in small.rglob("*.json*")} == before


@pytest.mark.parametrize("is_written", [False, True])
def test_a_kill_at_the_manifest_leaves_either_size(small, sizes, monkeypatch, is_written):
    write = writer.write_atomically

    def dying(path, content):
        if path.name != MANIFEST or is_written:
            write(path, content)
        if path.name == MANIFEST:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(writer, "write_atomically", dying)
        grow(small, "task.trials=3")
    manifest = Run(small).manifest
    assert manifest.config_hash == hash_value(manifest.config)
    assert galahad.load(small).metrics["n"] == 4
    grow(small)
    assert_same_run(small, sizes / ("3" if is_written else "2"))


def test_a_sweep_grows_whole_or_not_at_all_and_a_plain_resume_goes_on(tmp_path, monkeypatch):
    galahad_here(*fake("-m", *PLAIN, "task.trials=2", "seed=0,1", f"hydra.sweep.dir={tmp_path}"))
    grow(tmp_path / "1", "task.trials=4")
    assert "can only grow" in grow(tmp_path, "task.trials=3", code=2)
    grow(tmp_path)
    assert [len(Run(tmp_path / job).rows()) for job in "01"] == [4, 8]

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Resumption, "finish_job", mock.Mock(side_effect=Killed))
        grow(tmp_path, "task.trials=0-4")
    grow(tmp_path)
    assert [len(Run(tmp_path / job).rows()) for job in "01"] == [10, 10]


@pytest.mark.long
def test_a_run_whose_rule_was_not_met_goes_on_to_the_same_stop(tmp_path):
    keys = (*PLAIN, "policy.rate=1", "until.width=0.5")
    for trials in (2, 20):
        fake_run(tmp_path / str(trials), *keys, f"task.trials={trials}")
    assert Run(tmp_path / "2").manifest.until.reason == "exhausted"
    grow(tmp_path / "2", "task.trials=20")
    assert Run(tmp_path / "2").manifest.until.reason == "width"
    assert pin_of(tmp_path / "2") == pin_of(tmp_path / "20")
