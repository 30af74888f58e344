"""The paths of an episode's hand and objects, read without the rest of its trace."""

from dataclasses import dataclass

import numpy as np

from galahad.analysis.arms import Entry
from galahad.records.files import reading


@dataclass(frozen=True)
class Paths:
    """Metres in the world frame, with a row for each of n + 1 states."""

    hand: np.ndarray  # (n + 1, 3)
    bodies: dict[str, np.ndarray]  # each (n + 1, 3)
    opening: np.ndarray | None = None  # (n + 1,) between the fingers
    gripped: np.ndarray | None = None  # (n + 1, bodies) bool: both fingers touch it

    def distance_to(self, name: str) -> np.ndarray:
        """(n + 1,) lateral, from the hand."""
        return np.linalg.norm(self.hand[:, :2] - self.bodies[name][:, :2], axis=1)


def read_paths(entry: Entry, *, fingers: bool = False) -> Paths | None:
    """None where the episode has no trace here, as for most rows of an exported bundle.

    `opening` and `gripped` are read only with `fingers`.
    """
    folder = entry.run.episode_dir(entry.plan.episode_id)
    if not (entry.row and entry.row.has_trace) or not folder.is_dir():
        return None
    with reading(folder / "eef.npy"), (folder / "eef.npy").open("rb") as file:
        hand = np.lib.format.read_array(file, allow_pickle=False)
    with reading(folder / "traj.npz"), (folder / "traj.npz").open("rb") as file:
        packed = np.lib.npyio.NpzFile(file)
        names, positions = packed["body_names"].tolist(), packed["body_pos"]
        if hand.shape != (len(positions), 3) or not np.isfinite(hand).all():
            raise ValueError("it doesn't fit eef.npy")
        if not np.isfinite(positions).all():
            raise ValueError("an object's position is not a number")
        bodies = dict(zip(names, positions.swapaxes(0, 1), strict=True))
        if not fingers:
            return Paths(hand, bodies)
        joints = packed["gripper_qpos"].reshape(len(hand), 2)
        contacts = packed["finger_contact"].reshape(len(hand), len(names), 2)
        return Paths(hand, bodies, joints[:, 0] - joints[:, 1], contacts.all(axis=2))
