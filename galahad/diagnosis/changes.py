"""What goes wrong in practice, as changes to the env contract, given how a trial went.

A change's `odds` only set the order of the search. 0.1 is an everyday mistake.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from galahad.diagnosis.trial import BRIEF, NEARLY_THERE, TrialResult
from galahad.records.schema import PolicyTraits
from galahad.sim import transforms
from galahad.sim.contract import Contract

LIKELY, COMMON, RARE, REMOTE = 0.5, 0.1, 0.03, 0.01
FACTORS = (2, 5, 10, 20, 50, 100, 200, 1000)
METRES_AND_RADIANS = (20.0, 2.0)
SMALL_ACTION, LARGE_ACTION = 0.25, 1.5
"""LIBERO's demonstrations move the hand with actions near 1."""
POSE_TURN = 2.0
"""Radians. The pose of a hand that points down is half a turn, which no delta is."""
FEWEST_USUAL_STEPS, AMPLE_STEPS = 220, 400
OPENING, RESTING = (0, 0, 0, 0, 0, 0, -1), (0, 0, 0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Change:
    """New values for some keys of the env contract. `topic` says in words what they are about."""

    topic: str
    values: dict[str, Any]
    """By key of `env`."""
    odds: float


def possible_changes(
    contract: Contract, traits: PolicyTraits, trial: TrialResult
) -> Iterator[Change]:
    """The changes worth trying after this trial, each with only the keys that it alters.

    An input that the policy didn't read is left alone.
    """
    found = [*_images(contract, trial), *_state(trial), *_sentence(contract, trial)]
    found += _timing(contract, trial)
    if not traits.libero_actions:
        found += [*_gripper(trial), *_motion(contract, trial)]
    for each in found:
        own = {key: _hashable(getattr(contract, key)) for key in each.values}
        if changed := {key: value for key, value in each.values.items() if value != own[key]}:
            yield Change(each.topic, changed, each.odds)


def _hashable(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _came_near(trial: TrialResult) -> bool:
    return trial.curve[-1] >= NEARLY_THERE


def _images(contract: Contract, trial: TrialResult) -> Iterator[Change]:
    if not (cameras := trial.inputs_read - {"state"}):
        return
    odds = RARE if _came_near(trial) else COMMON
    wrist_flip = contract.wrist_flip or contract.flip
    for flip in get_args(transforms.Flip):
        yield Change("the images' orientation", {"flip": flip, "wrist_flip": None}, odds)
        if len(cameras) > 1 and flip != wrist_flip:
            yield Change("the wrist image's orientation", {"wrist_flip": flip}, RARE)
        if len(cameras) > 1 and flip != contract.flip:
            values = {"flip": flip, "wrist_flip": wrist_flip}
            yield Change("the main image's orientation", values, REMOTE)
    for channels in get_args(transforms.Channels):
        yield Change("the order of the colours", {"channels": channels}, odds)
    yield Change("which camera is which", {"swap_cameras": not contract.swap_cameras}, odds)
    yield Change("the crop", {"crop_area": 1.0 if contract.crop_area < 1 else 0.9}, REMOTE)
    yield Change("the compression", {"jpeg_quality": None}, REMOTE)


def _state(trial: TrialResult) -> Iterator[Change]:
    if "state" not in trial.inputs_read:
        return
    boost = 5 if trial.error else 1  # A state of the wrong length is often refused.
    usual = {"axis_angle": COMMON, "quaternion": COMMON, "quaternion_wxyz": RARE}
    for layout in get_args(transforms.StateLayout):
        odds = boost * usual.get(layout, REMOTE)
        yield Change("the state's layout", {"state_layout": layout}, odds)
    for sign in get_args(transforms.QuaternionSign):
        yield Change("the quaternion's sign", {"quaternion_sign": sign}, RARE)


def _gripper(trial: TrialResult) -> Iterator[Change]:
    odds = LIKELY if _came_near(trial) else RARE
    grips = trial.own_actions[:, -1]
    signed, from_zero = ("as_is", "inverted"), ("one_is_open", "one_is_closed")
    conventions: tuple[str, ...] = (*signed, *from_zero)
    if (lowest := grips.min(initial=1.0)) < -0.25:
        conventions = signed  # For -1 and 1, the other two would only repeat these.
    elif lowest < 0.5:
        conventions = (*from_zero, *signed)
    for convention in conventions:
        yield Change("the gripper's convention", {"gripper": convention}, odds)


def _motion(contract: Contract, trial: TrialResult) -> Iterator[Change]:
    actions, topic = trial.own_actions, "whether actions are poses or deltas"
    unscaled = {"translation_scale": 1.0, "rotation_scale": 1.0}
    if not len(actions):
        return
    if actions.shape[1] == transforms.ACTION_SIZES["rot6d"]:
        yield Change(topic, {"control": "absolute", "action_layout": "rot6d"} | unscaled, LIKELY)
        return
    like_poses = np.median(np.linalg.norm(actions[:, 3:6], axis=1)) > POSE_TURN
    plain = {"action_layout": "axis_angle"}
    yield Change(
        topic, plain | unscaled | {"control": "absolute"}, LIKELY if like_poses else REMOTE
    )
    yield Change(topic, plain | {"control": "delta"}, REMOTE if like_poses else LIKELY)
    if contract.control == "delta":
        for odds, (translation, rotation) in _scales(contract, actions):
            values = {"translation_scale": translation, "rotation_scale": rotation}
            yield Change("the actions' scale", values, odds)


def _scales(contract: Contract, actions: np.ndarray) -> Iterator[tuple[float, tuple[float, float]]]:
    """Round factors that would give the policy's own actions a usual size."""
    now = contract.translation_scale, contract.rotation_scale
    size, turn = (np.percentile(np.abs(actions[:, i : i + 3]).max(axis=1), 95) for i in (0, 3))
    yield LIKELY, (1.0, 1.0)
    if turn * now[1] > LARGE_ACTION:
        yield COMMON, (now[0], now[1] / 10)
    if size == 0:
        return
    if SMALL_ACTION <= size * now[0] <= LARGE_ACTION:
        yield from ((REMOTE, (now[0] * each, now[1] * each)) for each in (2, 0.5))
        return
    ladder = [float(each) if size < 1 else 1 / each for each in FACTORS]
    fitting = sorted(ladder, key=lambda factor: abs(np.log(factor * size)))[:3]
    if METRES_AND_RADIANS[0] in fitting:
        yield LIKELY, METRES_AND_RADIANS
    for odds, factor in zip((LIKELY, COMMON, RARE), fitting, strict=True):
        yield odds, (factor, factor)
        yield odds / 2, (factor, now[1])


def _sentence(contract: Contract, trial: TrialResult) -> Iterator[Change]:
    told, topic = trial.instruction, "the sentence's form"
    # `auto` is the file's name only where that says what the task's goal is.
    other = "bddl" if contract.language != "bddl" else "auto"
    yield Change("the sentence's source", {"language": other}, RARE)
    case = "lower" if told != told.lower() else "capitalized"
    stop = "drop" if told.endswith(".") else "add"
    yield Change(topic, {"sentence_case": case}, RARE)
    yield Change(topic, {"full_stop": stop}, RARE)
    yield Change(topic, {"sentence_case": case, "full_stop": stop}, REMOTE)


def _timing(contract: Contract, trial: TrialResult) -> Iterator[Change]:
    assert contract.chunk_size is not None
    size, topic = min(contract.chunk_size, trial.longest_reply), "the chunk size"
    if trial.longest_reply > size:
        yield Change(topic, {"chunk_size": trial.longest_reply}, RARE)
    # Small chunks cost many queries, so the smallest comes last.
    for smaller, odds in ((10, RARE), (5, RARE), (2, REMOTE), (1, REMOTE / 2)):
        if smaller < size:
            yield Change(topic, {"chunk_size": smaller}, odds)
    topic = "how the scene settles"
    other_grip = RESTING if contract.settle_action[-1] else OPENING
    steps = max(contract.settle_steps, 10)
    yield Change(topic, {"settle_action": other_grip, "settle_steps": steps}, RARE)
    yield Change(topic, {"settle_steps": 50 if contract.settle_steps == 10 else 10}, REMOTE)
    is_short = len(trial.actions) < FEWEST_USUAL_STEPS and trial.ending == "max_steps"
    if is_short and BRIEF.first_stall(trial.curve) is None:
        yield Change("the number of steps", {"max_steps": AMPLE_STEPS}, COMMON)
