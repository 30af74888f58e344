"""The files of one episode."""

import hashlib
import io
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from galahad.errors import InputError
from galahad.records.hashing import hash_value
from galahad.records.migration import is_reserved
from galahad.records.schema import Episode, Meta, PolicyTraits

OWN_FILES = ("meta.json", "actions.npy", "eef.npy", "traj.npz")
STATE_INTERVAL = 5
"""Steps between the states that a trace keeps. It is a part of the format."""


@dataclass(frozen=True)
class Trace:
    """What happened in n steps. Row 0 is after settling, and row k after action k - 1.

    Metres in the world frame; quaternions are xyzw.
    """

    actions: np.ndarray  # (n, 7) float64, exactly what the simulator was given
    eef: np.ndarray  # (n + 1, 3)
    eef_quat: np.ndarray  # (n + 1, 4)
    gripper_qpos: np.ndarray  # (n + 1, 2)
    body_names: np.ndarray  # (bodies,) text: movable objects, then fixtures
    body_movable: np.ndarray  # (bodies,) bool
    body_pos: np.ndarray  # (n + 1, bodies, 3)
    body_quat: np.ndarray  # (n + 1, bodies, 4)
    finger_contact: np.ndarray  # (n + 1, bodies, 2) bool: left, right
    old_goal: np.ndarray  # (n + 1,) bool: LIBERO's predicates
    new_goal: np.ndarray  # (n + 1,) bool; all false without a new goal
    query_steps: np.ndarray  # (queries,) the steps at which the policy was asked
    belief_phrase: np.ndarray  # (n + 1,) text, as declared with action k; empty for no belief
    belief_position: np.ndarray  # (n + 1, 3); NaN for no belief
    belief_measured: np.ndarray  # (n + 1,) bool
    belief_overruled: np.ndarray  # (n + 1,) bool
    final_state: np.ndarray  # time, qpos and qvel after the last action
    earlier_goals: np.ndarray | None = None  # (n + 1, earlier turns) bool, if there are any
    wide_goals: np.ndarray | None = None  # (n + 1, 2) bool: old and new, with `wide_on`
    # At rows 0, STATE_INTERVAL and so on, where they were kept. A replay can go on from these two.
    states: np.ndarray | None = None  # (n // STATE_INTERVAL + 1, 1 + nq + nv), as `final_state`
    target_rotations: np.ndarray | None = None  # (the same, 3, 3): the controller's, for the hand
    # With a latency, the steps until each query's reply was to come. A query that raised has none.
    query_delays: np.ndarray | None = None  # (queries,)

    @property
    def n_steps(self) -> int:
        return len(self.actions)

    def body_index(self, name: str) -> int:
        return self.body_names.tolist().index(name)

    def path_of(self, name: str) -> np.ndarray:
        """(n + 1, 3) positions of an object or fixture."""
        return self.body_pos[:, self.body_index(name)]


@dataclass(frozen=True)
class EpisodeRecord:
    meta: Meta
    trace: Trace | None
    """None for an error before row 0, or one that took the worker with it."""
    attachments: Mapping[str, bytes] = field(default_factory=dict)
    """Files of the policy's and the verifier's, by relative path."""

    def as_error(self, cause: str) -> "EpisodeRecord":
        """With all that was played, but to be left out of the rates."""
        failed = {"status": "error", "error": cause, "end_reason": "error"}
        meta = self.meta.model_copy(update=failed | {"claimed_complete": None})
        return EpisodeRecord(meta, self.trace, self.attachments)

    def files(self) -> dict[str, bytes]:
        """The episode's folder. Equal records give equal bytes."""
        files = {**self.attachments, "meta.json": self.meta.model_dump_json(indent=2).encode()}
        if self.trace is None:
            return files
        arrays = {name: array for name, array in vars(self.trace).items() if array is not None}
        buffers = {name: io.BytesIO() for name in ("actions.npy", "eef.npy", "traj.npz")}
        np.save(buffers["actions.npy"], arrays.pop("actions"), allow_pickle=False)
        np.save(buffers["eef.npy"], arrays.pop("eef"), allow_pickle=False)
        np.savez_compressed(buffers["traj.npz"], **arrays)
        return files | {name: buffer.getvalue() for name, buffer in buffers.items()}


def checksum(files: Mapping[str, bytes]) -> str:
    """One hash for an episode's folder, given as contents by relative path."""
    return hash_value({name: hashlib.sha256(data).hexdigest() for name, data in files.items()})


def error_record(episode: Episode, traits: PolicyTraits, cause: str) -> EpisodeRecord:
    """The record of an episode that left no trace."""
    labels = traits.model_dump(include={"scripted", "privileged", "reproducible"})
    meta = Meta(**dict(episode), **labels, status="error", error=cause, end_reason="error")
    return EpisodeRecord(meta, None)


def check_additions(reported: Mapping[str, Any], attachments: Mapping[str, bytes]) -> None:
    """Refuse fields and files that would displace the record's own, or couldn't be read back."""
    for name, value in reported.items():
        finite = isinstance(value, float) and math.isfinite(value)
        if is_reserved(name) or not (finite or isinstance(value, int | str | None)):
            raise InputError(f"{name}={value!r} can't be added to a row: give a new name a scalar.")
    for path in attachments:
        inside = any(path.startswith(f"{file}/") for file in (*OWN_FILES, *attachments))
        if path in OWN_FILES or inside or not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", path):
            raise InputError(f"{path!r} can't be added to an episode: give a new relative path.")
