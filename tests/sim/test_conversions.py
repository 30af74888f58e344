"""The contract's keys that mend a mismatch. Each changes one thing, and by default nothing."""

from dataclasses import fields

import numpy as np
import pytest

from galahad.config.compose import CONF_DIR, compose
from galahad.errors import InputError
from galahad.policies.remote.openpi import POLICY_FACING, _check_contract
from galahad.records.migration import ADDED_CONTRACT_KEYS, FORMER_PROTOCOL, upgrade_config
from galahad.sim.contract import Contract
from galahad.sim.world import RobotState
from tests.command import DEMO_CELL
from tests.policies.remote.support import option
from tests.run.in_process import plan

FRAMES = {
    camera: np.random.default_rng(len(camera)).integers(256, size=(16, 16, 3), dtype=np.uint8)
    for camera in ("agentview", "wrist")
}
TURNED = {camera: frame[::-1, ::-1] for camera, frame in FRAMES.items()}
CHANGED = {
    "wrist_flip": "none",
    "channels": "bgr",
    "swap_cameras": True,
    "quaternion_sign": "negated",
    "control": "absolute",
    "translation_scale": 20,
    "rotation_scale": 2,
    "sentence_case": "lower",
    "full_stop": "add",
}


def contract(**changes):
    return option("env", "galahad", **changes)


@pytest.mark.parametrize(
    ("changes", "agentview", "wrist"),
    [
        ({}, TURNED["agentview"], TURNED["wrist"]),
        ({"wrist_flip": "none"}, TURNED["agentview"], FRAMES["wrist"]),
        ({"flip": "vertical"}, FRAMES["agentview"][::-1], FRAMES["wrist"][::-1]),
        ({"swap_cameras": True, "wrist_flip": "none"}, FRAMES["wrist"], TURNED["agentview"]),
        ({"channels": "bgr"}, TURNED["agentview"][..., ::-1], TURNED["wrist"][..., ::-1]),
    ],
)
def test_images(changes, agentview, wrist):
    for name, expected in (("agentview", agentview), ("wrist", wrist)):
        image = contract(**changes).view(name, lambda camera, _: FRAMES[camera])
        assert np.array_equal(image, expected) and image.flags.c_contiguous


@pytest.mark.parametrize(
    ("changes", "angle", "rotation"),
    [
        ({"quaternion_sign": "positive_w"}, 4, [4 - 2 * np.pi, 0, 0]),
        ({"quaternion_sign": "positive_w"}, 2, [2, 0, 0]),
        ({"quaternion_sign": "negated"}, 2, [2 - 2 * np.pi, 0, 0]),
        ({"state_layout": "quaternion_wxyz"}, 2, [np.cos(1), np.sin(1), 0, 0]),
    ],
)
def test_states(changes, angle, rotation):
    quat = np.array([np.sin(angle / 2), 0, 0, np.cos(angle / 2)])
    robot = RobotState(np.array([1, 2, 3]), quat, np.array([0.04, -0.04]), np.zeros(7))
    assert contract(**changes).state(robot) == pytest.approx([1, 2, 3, *rotation, 0.04, -0.04])


@pytest.mark.parametrize(
    ("changes", "sent"),
    [
        ({"translation_scale": 20}, [5, 5, 5, 0.25, 0.25, 0.25, 0.25]),
        ({"rotation_scale": 2}, [0.25, 0.25, 0.25, 0.5, 0.5, 0.5, 0.25]),
        ({"gripper": "inverted"}, [*[0.25] * 6, -0.25]),
        ({"gripper": "one_is_closed"}, [*[0.25] * 6, -1]),
    ],
)
def test_actions(changes, sent):
    assert contract(**changes).to_simulator(np.full((1, 7), 0.25)).tolist() == [sent]


@pytest.mark.parametrize(
    ("sentence", "changes", "told"),
    [
        ("Lift the BBQ sauce.", {"sentence_case": "lower"}, "lift the bbq sauce."),
        ("lift the BBQ sauce", {"sentence_case": "capitalized"}, "Lift the BBQ sauce"),
        ("Stop.", {"full_stop": "drop"}, "Stop"),
        *((each, {"full_stop": "add"}, each) for each in ("Stop.", "Stop!", "")),
    ],
)
def test_sentences(sentence, changes, told):
    assert contract(**changes).as_told(sentence) == told


def test_the_plan_has_every_sentence_in_the_form_that_the_policy_gets():
    (usual,) = plan(*DEMO_CELL)
    (formed,) = plan(*DEMO_CELL, "env.sentence_case=lower", "env.full_stop=add")
    assert formed.instruction_A == f"{usual.instruction_A.lower()}."
    assert formed.instruction_B == f"{usual.instruction_B.lower()}."
    assert formed.cell == usual.cell and formed.episode_id != usual.episode_id


@pytest.mark.parametrize("key", CHANGED)
def test_a_key_is_recorded_once_it_is_used_and_held_against_a_servers_greeting(key):
    usual, changed = contract(), contract(**{key: CHANGED[key]})
    before, after = (each.record("libero_goal", None, {key}) for each in (usual, changed))
    assert after["values"] == before["values"] | {key: CHANGED[key]} != before["values"]
    assert after["sources"][key] == "override"
    facing = {key: vars(usual)[key] for key in POLICY_FACING}
    served = {"contract": facing | {"name": "galahad"}, "traits": {"scripted": False}}
    assert not _check_contract(served, usual, strict=True)
    with pytest.raises(InputError, match=f"{key}="):
        _check_contract(served, changed, strict=True)


def test_an_old_config_gets_the_defaults_unless_its_contract_is_a_users_class():
    defaults = {field.name: field.default for field in fields(Contract)}
    assert ADDED_CONTRACT_KEYS.items() <= defaults.items()
    today = compose().env
    added = ADDED_CONTRACT_KEYS | FORMER_PROTOCOL
    old = {key: value for key, value in today.items() if key not in added}
    assert upgrade_config({"env": old}, 1)["env"] == today | FORMER_PROTOCOL
    assert upgrade_config({"env": old}, 3)["env"] == old
    own = old | {"_target_": "mine.Contract"}
    assert upgrade_config({"env": own}, 1)["env"] == own | FORMER_PROTOCOL


def test_every_shipped_contract_takes_each_key_as_a_plain_override():
    for path in (CONF_DIR / "env").glob("*.yaml"):
        assert ADDED_CONTRACT_KEYS.keys() <= compose([f"env={path.stem}"]).env.keys(), path.name
