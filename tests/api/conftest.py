import shutil
import sys

import pytest

from tests.command import DEMO_CELL, DRIFTER, SHORT, fake_run


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture(scope="session")
def whole_run(tmp_path_factory):
    """Two counterfactuals of three episodes each, in the fake world. Don't change it."""
    folder = tmp_path_factory.mktemp("whole") / "run"
    keys = ("task.trials=2", "experiment=counterfactual", "env.post_done=10")
    fake_run(folder, *DRIFTER, *DEMO_CELL, *SHORT, *keys)
    return folder


@pytest.fixture
def run_copy(whole_run, tmp_path):
    return shutil.copytree(whole_run, tmp_path / "run")
