import importlib.util
import subprocess
import sys

import pytest

import galahad
from tests.command import ROOT, environment
from tests.tracking.wandb_reader import read_wandb

EXAMPLES = ROOT / "examples"
pytestmark = [pytest.mark.simulator, pytest.mark.extras]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="`make test-extras` runs it")
def test_the_training_loop_learns_and_keeps_its_own_wandb_run(tmp_path):
    command = [sys.executable, EXAMPLES / "train.py", f"hydra.run.dir={tmp_path}"]
    subprocess.run(command, env=environment(), cwd=tmp_path, check=True, timeout=500)
    episodes = galahad.load(tmp_path / "evaluations").episodes
    assert episodes.label.nunique() == 3, "three checkpoints were pooled"
    rates = [galahad.load(tmp_path / f"evaluations/{n}").metrics["rerouted"] for n in (0, 2)]
    assert rates == [0, 1]
    assert len(list(tmp_path.rglob("*.wandb"))) == 1
    logged = read_wandb(tmp_path)
    assert (logged.media["_step"], logged.exit_code, logged.artifacts) == (40, 0, {})
    assert all(key.startswith(("_", "loss", "evaluation/")) for key in logged.media)
