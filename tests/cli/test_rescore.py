import shutil

import pytest

from tests.command import DEMO_CELL, fake_run, galahad_here, rows_of, tree_bytes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rescore") / "run"
    fake_run(folder, "policy=stubborn", *DEMO_CELL, "env.post_done=20")
    return folder


@pytest.fixture
def stubborn(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_the_first_scores_are_kept_beside_the_new(stubborn):
    before = tree_bytes(stubborn)
    galahad_here("rescore", stubborn, "detector=settled")
    assert tree_bytes(stubborn) == before
    (first,), (second,) = rows_of(stubborn), rows_of(stubborn / "rescored" / "settled")
    assert second == first | {"detector": "settled", "success_old_goal": None}


def test_geometric_is_flagged(stubborn):
    assert "wrong" in galahad_here("rescore", stubborn, "detector=geometric")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["detector=setled"], "Did you mean settled"),
        (["detector=settled", "detector.window=30"], "env.post_done=30"),
        (["policy=idle"], "can't be changed"),
    ],
)
def test_refusals(stubborn, overrides, cause):
    assert cause in galahad_here("rescore", stubborn, *overrides, code=2)


def test_a_damaged_episode_is_not_scored(stubborn):
    next(stubborn.glob("episodes/*/traj.npz")).write_bytes(b"PK")
    shown = galahad_here("rescore", stubborn, "detector=settled")
    assert '1 from "kept to the first instruction" to "error"' in shown
    (row,) = rows_of(stubborn / "rescored" / "settled")
    assert row["status"] == "error" and row.get("verdict") is None
