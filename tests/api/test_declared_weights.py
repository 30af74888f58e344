"""A user's class from a config, through whole runs, sweeps and resumes."""

import shutil
import sys

import pytest

import galahad
from galahad.api.launchers import run_in_sweep
from tests.api.test_resuming import kill
from tests.command import DEMO_CELL, SHORT, fake, fake_run, galahad_here

pytestmark = pytest.mark.slow

CLASS = """
import numpy as np

class Net:
    def __init__(self, checkpoint=None, lora=None): ...
    def act(self, observation): return np.zeros((10, 7))
"""
OPTION = "_target_: declared_net.Net\ncheckpoint: null\nlora: null\n"


@pytest.fixture
def own(tmp_path):
    (tmp_path / "conf/policy").mkdir(parents=True)
    (tmp_path / "conf/policy/net.yaml").write_text(OPTION)
    (tmp_path / "conf/declared_net.py").write_text(CLASS)
    (tmp_path / "params.msgpack").write_text("first")
    (tmp_path / "lora").write_text("first")
    yield ["--config-dir", tmp_path / "conf", "policy=net", *DEMO_CELL, *SHORT, "audit=none"]
    sys.modules.pop("declared_net", None)


def test_a_declared_file_counts_by_its_content(tmp_path, own):
    for name, path in (("a", "params.msgpack"), ("b", tmp_path / "params.msgpack")):
        fake_run(tmp_path / name, *own, f"policy.checkpoint={path}", cwd=tmp_path)
    assert len(galahad.load(tmp_path / "a", tmp_path / "b").summary["arms"]) == 1
    kill(tmp_path / "a", 0)
    galahad_here("resume", tmp_path / "a")
    kill(tmp_path / "a", 0)
    (tmp_path / "params.msgpack").write_text("second")
    refusal = galahad_here("resume", tmp_path / "a", "same_weights=true", code=2)
    assert "versions.policy.checkpoint" in refusal


def test_a_sweep_of_undeclared_weights_is_one_policy_and_asks_before_it_resumes(tmp_path, own):
    files = ("policy.checkpoint=params.msgpack", "policy.lora=lora")
    sweep = tmp_path / "sweep"
    galahad_here("-m", *fake(*own, *files), "swap.step=5,15", "hydra.sweep.dir=sweep", cwd=tmp_path)
    assert "(run " not in repr(galahad.load(sweep))

    kill(sweep / "0", 0)
    assert "add same_weights=true" in galahad_here("resume", sweep / "0", code=2)
    run_in_sweep(sweep, 0)  # As a scheduler starts it again.
    assert galahad.load(sweep).complete

    shutil.rmtree(sweep / "1")
    assert "add same_weights=true" in galahad_here("resume", sweep, code=1)
    galahad_here("resume", sweep, "same_weights=true")
    assert galahad.load(sweep).complete
