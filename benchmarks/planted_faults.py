"""A wrapper that gives a sound policy other conventions than its contract's, and tells no one.

The policy inside must suit `flip: rotate_180`, the axis-angle state and LIBERO's delta actions.
None of galahad's transforms is used here, so that a mistake in one of them can't cancel itself.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from galahad.policies.adapting import as_policy
from galahad.policies.base import Finish, Serving, traits_of
from galahad.records.schema import PolicyTraits

FAULTS = {
    "mirrored": "reads images mirrored",
    "rotated": "reads images rotated by 180°",
    "upside_down": "reads images upside down",
    "swapped": "takes each camera for the other",
    "bgr": "reads images as BGR",
    "quaternion": "reads a quaternion in the state",
    "w_first": "reads a quaternion with w first",
    "inverted": "opens the gripper with +1",
    "zero_to_one": "gives the gripper as 0 to 1, with 1 open",
    "metres": "gives metres and radians",
    "absolute": "gives poses to move to",
    "lower_case": "knows no sentence with a capital letter",
    "short_chunk": "has only two good actions in a chunk",
    "open_fingers": "waits for the fingers to be opened while the scene settles",
}
FLIPPED_AXES = {"mirrored": (1,), "upside_down": (0,), "rotated": (0, 1)}
FULL_ACTION = np.array([0.05] * 3 + [0.5] * 3)
"""The metres and radians for which LIBERO takes 1."""
RESPONSE = 0.25
"""About the share of a requested move that the hand makes in a step."""
QUARTER_TURN = Rotation.from_euler("z", -90, degrees=True)
"""From the hand's frame to the one that the controller steers."""


class Misread:
    """An observation as a policy with other conventions understands it."""

    def __init__(self, observation, faults):
        self._observation, self._faults = observation, faults

    def __getattr__(self, name):
        return getattr(self._observation, name)

    def image(self, camera):
        if "swapped" in self._faults:
            camera = "wrist" if camera == "agentview" else "agentview"
        image = self._observation.image(camera)
        for fault in self._faults & FLIPPED_AXES.keys():
            image = np.flip(image, FLIPPED_AXES[fault])
        return (image[..., ::-1] if "bgr" in self._faults else image).copy()

    @property
    def state(self):
        state = self._observation.state
        if self._faults.isdisjoint({"quaternion", "w_first"}):
            return state
        quat = np.roll(state[3:7], -1) if "w_first" in self._faults else state[3:7]
        *axis, w = quat / np.linalg.norm(quat)
        turn = np.array(axis) / np.linalg.norm(axis) * 2 * np.arccos(w)
        return np.concatenate([state[:3], turn, state[-2:]])


class Planted:
    def __init__(self, policy, faults=(), chunk_size=10):
        if unknown := set(faults) - FAULTS.keys():
            raise ValueError(f"No such fault: {', '.join(unknown)}. There are: {', '.join(FAULTS)}")
        self._policy, self._faults = as_policy(policy), set(faults)
        self._chunk_size = chunk_size
        self.traits = PolicyTraits(privileged=traits_of(self._policy).privileged)

    def prepare(self, contract, normalizer):
        return Serving(chunk_size=self._chunk_size)

    def reset(self, seed):
        self._policy.reset(seed)

    def notify(self, event):
        self._policy.notify(event)

    def act(self, observation):
        faults = self._faults
        unknown_words = "lower_case" in faults and not observation.instruction.islower()
        if observation.step == 0:
            self._began_open = observation.robot.gripper_qpos[0] > 0.03
        if unknown_words or ("open_fingers" in faults and not self._began_open):
            reply = np.zeros((observation.chunk_size, 7))
        elif isinstance(reply := self._policy.act(Misread(observation, faults)), Finish):
            return reply
        actions = np.array(reply, np.float64, ndmin=2)
        if "short_chunk" in faults:
            actions[2:, :6] *= -1
        if "inverted" in faults:
            actions[:, 6] *= -1
        if "zero_to_one" in faults:
            actions[:, 6] = (1 - actions[:, 6]) / 2
        if "metres" in faults:
            actions[:, :6] *= FULL_ACTION
        if "absolute" in faults:
            actions[:, :6] = _as_poses(actions[:, :6].clip(-1, 1) * FULL_ACTION, observation.robot)
        return actions


def _as_poses(moves, robot):
    """(n, 6): where each move would aim from where the ones before it should leave the hand."""
    aims = moves + RESPONSE * (np.cumsum(moves, axis=0) - moves)
    turns = Rotation.from_rotvec(aims[:, 3:]) * Rotation.from_quat(robot.eef_quat) * QUARTER_TURN
    return np.column_stack([robot.eef_pos + aims[:, :3], turns.as_rotvec()])
