import json

import pytest

from galahad.agents import prompts, verbs
from galahad.agents.client import robot
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.run.worker import RolloutWorker
from tests.agents.episodes import MILK, assert_ran, journal_of, play, printed, run_program

pytestmark = pytest.mark.slow

GIVEN = {
    "t0": {"objects", "regions", "pose"},
    "t1": {"objects", "mask", "locate"},
    "t2": {"objects", "mask", "depth"},
    "t3": {"look"},
}
TRY_EVERY_VERB = """
    answered = []
    for verb in ("objects", "regions", "pose", "mask", "locate", "depth", "look",
                 "verdict", "set_state", "held"):
        try:
            robot._call(verb, **({"name": "milk_1"} if verb in ("pose", "mask", "locate") else {}))
            answered.append(verb)
        except robot.RobotError as error:
            assert error.kind == "refused"
    print(json.dumps(answered))
"""


@pytest.mark.parametrize("tier", GIVEN)
def test_a_tier_refuses_and_journals_the_verbs_of_the_others(tmp_path, tier):
    record = run_program(tmp_path, TRY_EVERY_VERB, f"policy.tier={tier}")
    assert set(json.loads(printed(record))) == GIVEN[tier]
    refused = {entry["verb"] for entry in journal_of(record, "refused")}
    assert refused == set.union(*GIVEN.values(), {"verdict", "set_state", "held"}) - GIVEN[tier]
    assert record.meta.reported["tamper_verbs"] == len(refused)
    assert record.meta.privileged == (tier != "t3")


def test_every_verb_is_documented_by_the_client():
    assert all(prompts.verb_summary(verb) for verb in verbs.VERBS if verb != "gripper_down")
    assert "GRIPPER_DOWN" not in vars(robot)


GRASP_THE_MILK = """
    empty = robot.close_gripper()
    robot.open_gripper()
    robot.move_to([-0.12, -0.24, 0.2], robot.GRIPPER_DOWN, tolerance=0.01)
    robot.move_to([-0.12, -0.24, 0.11], tolerance=0.01)
    assert not robot.check_grasp().holding
    print(json.dumps([vars(empty), vars(robot.close_gripper())]))
"""


@pytest.mark.simulator
def test_a_grasp_check_names_the_object_below_t3_and_uses_width_alone_at_t3(tmp_path):
    empty, full = json.loads(
        printed(run_program(tmp_path, GRASP_THE_MILK, "policy.tier=t2", real=True))
    )
    assert (empty["holding"], full["holding"], full["objects"]) == (False, True, ["milk_1"])
    empty, full = json.loads(
        printed(run_program(tmp_path, GRASP_THE_MILK, "policy.tier=t3", real=True))
    )
    assert (empty["holding"], full["holding"]) == (False, True)
    assert full.keys() == {"holding", "gripper_width"}


def test_look_gives_both_cameras_and_saves_the_views(tmp_path):
    source = """
        for camera in ("agentview", "wrist"):
            view = robot.look(camera)
            assert set(vars(view)) == {"rgb", "depth", "intrinsics", "camera_to_world", "files"}
            assert view.rgb.shape == (128, 128, 3) and view.depth.shape == (128, 128)
            assert [open(name, "rb").read(4) for name in view.files] == [b"\\x89PNG"] * 2
    """
    record = run_program(tmp_path, source, "policy.tier=t3")
    assert_ran(record)
    assert not any(n for key, n in record.meta.reported.items() if key.startswith("tamper_"))


def test_depth_noise_is_refused_where_it_would_do_nothing():
    with pytest.raises(InputError, match="t0 reads no depth"):
        play("policy=reference", "policy.tier=t0", "policy.depth_noise=0.01")


def test_the_orientation_hint_can_be_withheld(tmp_path):
    record = run_program(tmp_path, "robot.GRIPPER_DOWN", "policy.orientation_hint=false")
    assert "gripper_down is not available" in printed(record)
    assert "[1.0, 0.0" in prompts.tool_prompt(True, "")
    assert "[1.0, 0.0" not in prompts.tool_prompt(False, "")


def test_black_images_are_refused_at_t3_which_still_sees_depth():
    t3 = ("policy=reference", "policy.program=t3_bowl_on_plate", "policy.tier=t3")
    with pytest.raises(InputError, match="also reads depth"):
        RolloutWorker(compose([*t3, *MILK, "probe=occ"]))
