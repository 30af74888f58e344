"""The Gymnasium spaces of a contract's observations and actions."""

import string
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import read_from_shared_memory

from galahad.sim.contract import Contract
from galahad.sim.world import RobotState

STATE_BOUND = 10.0
"""Beyond any position in metres and any angle in radians. Some trainers refuse infinite bounds."""
POSITION_BOUND = 2.0
SENTENCE_LENGTH = 256
"""The least `max_length`, so that envs of different tasks have one space."""


class SharedText(spaces.Text):
    """Text that also works in the shared memory of `AsyncVectorEnv`.

    That reads a plain `Text` only once, before any reset, and gives those strings for ever.
    """


class _SharedSentences(Sequence[str]):
    """Each env's sentence, decoded when it is read. A copy is a tuple, as for any `Text`."""

    def __init__(self, space: SharedText, memory: Any, count: int) -> None:
        self._characters = space.character_list
        self._codes = np.frombuffer(memory.get_obj(), np.int32).reshape(count, space.max_length)

    def __len__(self) -> int:
        return len(self._codes)

    def __getitem__(self, index: Any) -> Any:
        return self._decoded()[index]

    def __deepcopy__(self, memo: dict[int, Any]) -> tuple[str, ...]:
        return self._decoded()

    def _decoded(self) -> tuple[str, ...]:
        unpadded = (row[row < len(self._characters)].tolist() for row in self._codes)
        return tuple("".join(self._characters[code] for code in row) for row in unpadded)


@read_from_shared_memory.register(SharedText)
def _read_sentences(space: SharedText, shared_memory: Any, n: int = 1) -> Any:
    return _SharedSentences(space, shared_memory, n)


def observation_space(
    contract: Contract, cameras: Sequence[str], sentences: Iterable[str]
) -> spaces.Dict:
    """`sentences` are all that an episode may be told."""
    distinct = set(sentences)
    robot = RobotState(np.zeros(3), np.array([1.0, 0, 0, 0]), np.zeros(2), np.zeros(7))
    image = (contract.image_size, contract.image_size, 3)
    images: dict[str, Any] = {camera: spaces.Box(0, 255, image, np.uint8) for camera in cameras}
    return spaces.Dict(
        state=spaces.Box(-STATE_BOUND, STATE_BOUND, contract.state(robot).shape, np.float64),
        instruction=SharedText(
            max(SENTENCE_LENGTH, *map(len, distinct)),
            min_length=0,
            charset="".join(sorted(set(string.printable).union(*distinct))),
        ),
        **images,
    )


def action_space(contract: Contract) -> spaces.Box:
    """Of one action. Beyond these bounds, the simulator clips a delta."""
    if contract.control == "delta":
        motion = [1 / contract.translation_scale] * 3 + [1 / contract.rotation_scale] * 3
    else:
        rotation = [1.0] * 6 if contract.action_layout == "rot6d" else [np.pi] * 3
        motion = [POSITION_BOUND] * 3 + rotation
    high = np.array([*motion, 1.0])
    low = -high
    if contract.gripper in ("one_is_open", "one_is_closed"):
        low[-1] = 0.0
    return spaces.Box(low, high, dtype=np.float64)
