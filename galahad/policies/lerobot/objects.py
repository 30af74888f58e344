"""Object positions as `observation.environment_state`, alike in a data set and in a rollout."""

from collections.abc import Mapping, Sequence

import numpy as np

SLOT = ("x", "y", "z", "present")


def environment_state(slots: Sequence[str], positions: Mapping[str, np.ndarray]) -> np.ndarray:
    """(4 * slots,) float32: each slot's position in metres and a 1, or zeros if it is absent.

    A slot belongs to a name, since a scene's own order of objects puts the task's target first.
    """
    state = np.zeros((len(slots), len(SLOT)), np.float32)
    for row, name in zip(state, slots, strict=True):
        if name in positions:
            row[:] = *positions[name], 1
    return state.ravel()
