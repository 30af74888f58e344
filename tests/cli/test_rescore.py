import shutil

import pytest

from tests.command import galahad, rows_of, tree_bytes


@pytest.fixture
def stubborn(demo_sweep, tmp_path):
    return shutil.copytree(demo_sweep / "1", tmp_path / "run")


def test_the_first_scores_are_kept_beside_the_new(stubborn):
    before = tree_bytes(stubborn)
    galahad("rescore", stubborn, "detector=settled")
    assert tree_bytes(stubborn) == before
    (first,), (second,) = rows_of(stubborn), rows_of(stubborn / "rescored" / "settled")
    assert second == first | {"detector": "settled", "success_old_goal": None}


def test_geometric_is_flagged(stubborn):
    assert "wrong" in galahad("rescore", stubborn, "detector=geometric")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["detector=setled"], "Did you mean settled"),
        (["detector=settled", "detector.window=30"], "env.post_done=30"),
        (["policy=idle"], "can't be changed"),
    ],
)
def test_refusals(stubborn, overrides, cause):
    assert cause in galahad("rescore", stubborn, *overrides, code=2)


def test_a_damaged_episode_is_not_scored(stubborn):
    next(stubborn.glob("episodes/*/traj.npz")).write_bytes(b"PK")
    assert "is damaged" in galahad("rescore", stubborn, "detector=settled", code=2)
