"""Resuming and reproducing where the policy is an object of the caller's."""

import shutil

import numpy as np
import pytest

import galahad
from galahad.errors import InputError
from galahad.records.pin import pin_of
from galahad.records.run import Run
from tests.api.test_resuming import edit_manifest, kill
from tests.command import DEMO_CELL, FAKE, SHORT, USER_OPTIONS, galahad_here, tree_bytes

pytestmark = pytest.mark.slow

HERE = {"config_dirs": [USER_OPTIONS], "quiet": True}


class Steady:
    def __init__(self, speed):
        self.speed, self.fingerprint = speed, str(speed)

    def act(self, observation):
        return np.full((10, 7), self.speed)


def still(observation):
    return np.zeros((10, 7))


def evaluated(policy, folder, *more):
    overrides = [*FAKE, *DEMO_CELL, *SHORT, "task.trials=2", "audit=none", *more]
    return galahad.evaluate(policy, overrides, folder, **HERE)


def reproduced(pin, policy, out):
    return galahad.reproduce(pin, policy, ["executor=inline"], out=out, trust=True, **HERE)


def test_a_resume_needs_the_policy_again_with_the_same_weights(tmp_path):
    whole = tree_bytes(evaluated(Steady(0.1), tmp_path).folder)
    kill(tmp_path, 1)
    assert "galahad.resume(folder, policy)" in galahad_here("resume", tmp_path, code=2)
    for other, cause in ((Steady(0.2), "serving.weights"), (still, "serving.class")):
        with pytest.raises(InputError, match=cause):
            galahad.resume(tmp_path, other)
    results = galahad.resume(tmp_path, Steady(0.1))
    assert tree_bytes(tmp_path) == whole and results.complete


@pytest.mark.parametrize("weights", [None, "sha256:" + "ab" * 32], ids=["today", "format 2"])
def test_undeclared_weights_resume_only_on_the_users_word(tmp_path, weights):
    whole = tree_bytes(evaluated(still, tmp_path, "arm=mine").folder)
    if weights:
        edit_manifest(tmp_path, lambda manifest: manifest["serving"].update(weights=weights))
    kill(tmp_path, 1)
    with pytest.raises(InputError, match="add same_weights=true"):
        galahad.resume(tmp_path, still)
    assert len(Run(tmp_path).rows()) == 1
    results = galahad.resume(tmp_path, still, {"same_weights": True})
    assert results.complete and tree_bytes(tmp_path) == whole
    again = reproduced(results.pin(tmp_path / "pin.yaml"), still, tmp_path / "again")
    assert again.identical and not again.differences


def test_calls_of_an_object_are_pooled_only_under_a_name(tmp_path):
    def rows(name, *more):
        folders = [evaluated(still, tmp_path / name / each, *more).folder for each in "ab"]
        return [arm["n"] for arm in galahad.load(*folders).summary["arms"]]

    assert rows("unnamed", "swap=none") == [2, 2]
    assert rows("named", "swap=none", "arm=mine") == [4]


def test_a_pin_of_an_object_needs_it_again_and_names_other_weights(tmp_path):
    pin = evaluated(Steady(0.1), tmp_path / "run").pin(tmp_path / "pin.yaml")
    with pytest.raises(InputError, match=r"galahad\.reproduce\(pin, policy\)"):
        reproduced(pin, None, tmp_path / "none")
    same = reproduced(pin, Steady(0.1), tmp_path / "same")
    assert same.identical and not same.differences
    other = reproduced(pin, Steady(0.2), tmp_path / "other")
    assert not other.identical
    assert other.differences == ["serving.weights: was stated:0.1, is stated:0.2"]


def test_an_object_replaces_a_pinned_option_and_is_named(whole_run, tmp_path):
    pin = galahad.load(whole_run).pin(tmp_path / "pin.yaml")
    results = reproduced(pin, Steady(0.1), tmp_path / "again")
    assert results.differences[0] == f"policy: was drifter, is {__name__}.Steady"
    assert results.complete and "0 of 6" in repr(results) and "not compared" not in repr(results)


def test_one_object_cannot_stand_for_two_pinned_policies(tmp_path):
    evaluated(Steady(0.1), tmp_path / "a")
    evaluated(still, tmp_path / "b")
    pin = galahad.load(tmp_path / "a", tmp_path / "b").pin(tmp_path / "pin.yaml")
    with pytest.raises(InputError, match="several policies"):
        reproduced(pin, still, tmp_path / "again")


def test_copies_of_a_run_that_came_out_differently_are_not_pinned(tmp_path):
    row = Run(evaluated(still, tmp_path / "a").folder).rows()[0]
    rows = shutil.copytree(tmp_path / "a", tmp_path / "b") / "episodes.jsonl"
    assert len(pin_of(tmp_path / "a", tmp_path / "b").jobs) == 1
    rows.write_text(rows.read_text().replace(row.checksum, row.checksum[::-1]))
    with pytest.raises(InputError, match="copies of one run"):
        pin_of(tmp_path / "a", tmp_path / "b")
