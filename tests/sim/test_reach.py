"""A scene that starts with its target off the table is no failure of the policy's."""

import pytest

from tests.run.in_process import play_all

pytestmark = pytest.mark.simulator


def test_a_published_scene_that_throws_the_new_object_off_the_table_is_left_out():
    """Row 1 of this LIBERO-PRO task throws the bottle a metre as it settles."""
    scene = "task.suite=libero_10_swap", "task.names=[black_bowl_in_the_bottom]", "env.seed=1"
    shared = *scene, "task.trials=[1]", "policy=idle", "env.max_steps=14"
    bottle = "swap.goal=[on,wine_bottle_1,wine_rack_1_top_region]", "swap.instruction=rack it"
    ((lost,), (plain,)) = play_all(*shared, *bottle), play_all(*shared, "swap=none")
    assert lost.row.status == "error"
    assert "wine_bottle_1 is out of the arm's reach" in lost.row.error
    assert plain.row.verdict == "FAILURE"
