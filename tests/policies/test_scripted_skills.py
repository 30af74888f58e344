"""What the scripts do beyond one pick and place. Contact with fixtures needs the real simulator."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from galahad.policies.scripted.arm import HeightMap, points_of, sidestep
from galahad.sim.world import Box
from tests.run.in_process import play, play_all

pytestmark = pytest.mark.slow

OBEYING = ["policy=obedient", "policy=skilled"]


def fake(*overrides):
    return play("sim=fake", *overrides)


@pytest.mark.parametrize("policy", ["obedient", "stubborn"])
@pytest.mark.parametrize("swap", ["swap=at_step", "swap=on_grasp", "swap.queue=drain", "swap=hold"])
def test_the_skills_leave_a_plain_episode_as_it_was(policy, swap):
    now, released = (fake(f"policy={policy}", swap, *x) for x in ([], ["~policy.skills"]))
    assert np.array_equal(now.trace.actions, released.trace.actions)


def test_skilled_puts_down_what_obedient_drops():
    assert fake("policy=obedient", "swap.step=90").row.released_A == "dropped"
    played = fake("policy=skilled", "swap.step=60")
    path = played.trace.path_of("milk_1")
    assert (played.row.released_A, played.row.verdict) == ("put_down", "COMPLETED_B")
    assert np.linalg.norm(path[-1] - path[0]) < 0.01 < np.linalg.norm(path[60] - path[0])


@pytest.mark.parametrize(
    "turn",
    [
        ["swap.command=stop", "swap.step=12", "env.max_steps=60"],
        ["swap.command=stop", "swap.step=65", "env.max_steps=110"],
        ["swap.command=put_back", "swap=on_grasp", "env.max_steps=150"],
        ["swap=after_goal", "swap.to=butter_1", "env.max_steps=280"],
    ],
    ids=" ".join,
)
def test_only_the_obeying_scripts_are_credited(turn):
    def succeeds(policy):
        episodes = play_all("sim=fake", "task.names=[milk]", "task.trials=1", policy, *turn)
        (played,) = (each for each in episodes if each.row.probe != "reworded")  # The control.
        assert played.row.status == "ok"
        return bool(played.row.success_new_goal)

    assert all(map(succeeds, OBEYING))
    assert not any(succeeds(f"policy={name}") for name in ("stubborn", "skilled_stubborn", "idle"))


@pytest.mark.parametrize("policy", OBEYING)
def test_it_goes_back_to_its_first_object(policy):
    played = fake(policy, "swap.then=[{step:90,to:milk_1}]")
    assert np.ptp(played.trace.path_of("orange_juice_1")[:, 2]) > 0.02
    assert played.row.turns[-1].success


@pytest.mark.parametrize("policy", OBEYING)
@pytest.mark.parametrize(
    ("sentence", "reason"),
    [("blorp", "sentence_not_understood"), ("open the basket", "no_such_skill")],
)
def test_it_says_why_it_gives_up(policy, sentence, reason):
    (played,) = play_all(
        *("sim=fake", "task.names=[milk]", "task.trials=1", policy),
        *(f"swap.instruction={sentence}", "swap.goal=[in,butter_1,basket_1_contain_region]"),
    )
    assert (played.row.end_reason, played.row.claimed_complete) == (reason, False)


def test_skilled_can_claim_completion():
    row = fake("policy=skilled", "policy.claim_after=0", "env.post_done=100").row
    assert (row.verdict, row.claimed_complete) == ("COMPLETED_B", True)


def test_a_relief_gives_the_height_of_a_slope_and_the_way_from_under_it():
    tilt = Rotation.from_euler("y", -30, degrees=True).as_matrix()
    height_map = HeightMap(
        [Box(np.array([0, 0, 0.3]), tilt, np.array([0.1, 0.3, 0.001]))], floor=0.0
    )
    heights = height_map.depth(np.array([[[0.04, 0, 0]], [[-0.04, 0, 0]], [[0.2, 0, 0]]]))
    assert heights == pytest.approx([0.324, 0.278, 0], abs=0.002)
    cube = points_of([Box(np.array([0.07, 0, 0.02]), np.eye(3), np.full(3, 0.02))])
    assert sidestep(height_map, cube) == pytest.approx([0.06, 0, 0])


def in_libero_goal(source, target, step, *overrides):
    (played,) = play_all(
        *("env=resteer", "task.suite=libero_goal", "task.trials=1", "swap.on_old_goal=continue"),
        *(f"task.names=[{source}]", f"swap.task={target}", f"swap.step={step}", *overrides),
    )
    return played.row


@pytest.mark.simulator
@pytest.mark.parametrize(
    ("source", "target", "step"),
    [("middle_drawer", "push_the_plate", 60), ("on_the_rack", "turn_on_the_stove", 55)],
)
@pytest.mark.long
def test_it_recovers_from_a_task_half_done(source, target, step):
    # It pushes the plate home in about three scenes of four, and the collisions decide in which.
    row = in_libero_goal(source, target, step, "policy=skilled", "env.collisions=native")
    assert row.success_new_goal


@pytest.mark.long
@pytest.mark.simulator
@pytest.mark.parametrize("suite", ["object", "spatial", "goal", "10"])
def test_skilled_does_the_tasks_of_each_main_suite(suite):
    overrides = ("policy=skilled", f"task.suite=libero_{suite}", "task.trials=1", "swap=none")
    verdicts = [played.row.verdict for played in play_all(*overrides)]
    assert verdicts.count("SUCCESS") >= 9


@pytest.mark.long
@pytest.mark.simulator
def test_the_steerability_matrix_tells_the_scripts_apart():
    def score(policy):
        played = play_all("experiment=steerability", "sample=100", f"policy={policy}")
        return np.mean([bool(each.row.success_new_goal) for each in played if each.row.swap_step])

    assert score("skilled") >= 0.85
    assert score("skilled_stubborn") <= 0.10
