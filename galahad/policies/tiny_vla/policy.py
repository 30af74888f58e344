"""The options `policy=tiny_vla` and `policy=tiny_vla_confounded`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from galahad.policies.lerobot.policy import LeRobotPolicy

WEIGHTS = Path(__file__).parent / "weights"


@dataclass(kw_only=True)
class TinyVLA(LeRobotPolicy):
    """`policy=lerobot` on a checkpoint inside the package, whose path stays out of the record."""

    trained_on: Literal["confounded", "deconfounded"]
    path: str = ""

    def __post_init__(self) -> None:
        self.path = self.path or str(WEIGHTS / self.trained_on)
        super().__post_init__()
