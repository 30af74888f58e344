import shutil

import pytest


@pytest.fixture(scope="session")
def checkpoints():
    return pytest.importorskip("tests.policies.lerobot.checkpoints")


@pytest.fixture(scope="session")
def act(checkpoints, tmp_path_factory):
    return checkpoints.save_act(tmp_path_factory.mktemp("act"))


@pytest.fixture(scope="session")
def smolvla(checkpoints, tmp_path_factory):
    return checkpoints.save_smolvla(tmp_path_factory.mktemp("smolvla"))


@pytest.fixture(scope="session")
def blind_original(checkpoints, tmp_path_factory):
    return checkpoints.save_act(tmp_path_factory.mktemp("blind"), cameras=(), objects=1)


@pytest.fixture
def blind(blind_original, tmp_path):
    """A copy to damage of an ACT that reads one object and no camera, and so loads at once."""
    return shutil.copytree(blind_original, tmp_path / "blind")
