import runpy
import sys

import numpy as np

import galahad
from tests.command import ROOT, USER_OPTIONS

EXAMPLE = ROOT / "examples" / "dagger.py"


def test_the_learner_drives_and_is_taught_under_both_sentences(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    example = runpy.run_path(EXAMPLE)
    overrides = [*example["OVERRIDES"], "sim=fake", "swap.to=butter_1"]
    with galahad.make_env(overrides, expert=True, config_dirs=[USER_OPTIONS]) as env:
        learner = example["dagger"](env, rounds=2, episodes=1)
        first, _ = env.reset(seed=0)
    assert capsys.readouterr().out.splitlines() == [
        "round 0: the scripted expert followed 1 of 1",
        "round 1: the learner followed 1 of 1",
    ]
    milk, butter = learner.actions
    assert "butter" in butter and len(learner.actions[milk]) == 2 * 20
    assert not np.allclose(learner.act(first), learner.act(first | {"instruction": butter}))
