"""The env contract: all that stands between LIBERO and a policy, in both directions."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from galahad.errors import InputError
from galahad.hashing import hash_value
from galahad.options import Count, PositiveCount
from galahad.sim.catalog import Task
from galahad.sim.world import RobotState


@dataclass(frozen=True)
class Contract:
    """The `env` config group."""

    name: str
    render_size: Annotated[int, Field(ge=16, le=2048, strict=True)]
    settle_steps: Count
    settle_action: Annotated[
        list[Annotated[float, Field(ge=-1, le=1)]], Field(min_length=7, max_length=7)
    ]
    chunk_size: PositiveCount | None
    max_steps: PositiveCount
    post_done: Count
    language: Literal["bddl", "filename"]

    def image(self, frame: np.ndarray) -> np.ndarray:
        """LIBERO's frame as the policy gets it."""
        return np.ascontiguousarray(frame[::-1, ::-1])

    def state(self, robot: RobotState) -> np.ndarray:
        """(8,): the hand's position and axis-angle, and the fingers' positions."""
        return np.concatenate([robot.eef_pos, _axis_angle(robot.eef_quat), robot.gripper_qpos])

    def to_simulator(self, actions: np.ndarray) -> np.ndarray:
        """A policy's float64 (n, 7) actions as the simulator gets them."""
        return actions

    def sentence(self, task: Task) -> str:
        return task.bddl_sentence if self.language == "bddl" else task.file_sentence

    def step_budget(self, suite: str) -> int:
        return self.max_steps

    def for_policy(self, own_chunk_size: int | None) -> "Contract":
        """This contract, with what it leaves open filled in by the policy."""
        if self.chunk_size is not None:
            return self
        if own_chunk_size is None:
            raise InputError(f"env={self.name} needs env.chunk_size, since the policy states none.")
        return replace(self, chunk_size=own_chunk_size)

    def record(
        self, suite: str, own_chunk_size: int | None, overridden: set[str]
    ) -> dict[str, Any]:
        """The manifest's entry: `name`, `hash`, the effective `values` and their `sources`."""
        values = asdict(self.for_policy(own_chunk_size))
        sources = {key: "override" if key in overridden else "contract" for key in values}
        return {"name": self.name, "hash": hash_value(values), "values": values, "sources": sources}


def _axis_angle(quat: np.ndarray) -> np.ndarray:
    """A negative w is not flipped, since policies were trained on states where it wasn't."""
    w = np.clip(quat[3], -1.0, 1.0)
    sine = np.sqrt(1.0 - w * w)
    return np.zeros(3) if sine == 0 else quat[:3] * 2.0 * np.arccos(w) / sine
