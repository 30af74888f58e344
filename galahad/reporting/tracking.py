"""The `wandb` config group."""

from dataclasses import dataclass, field
from typing import Literal

from galahad.options import Positive


@dataclass(frozen=True)
class Wandb:
    mode: Literal["offline", "online", "disabled"]
    project: str = "galahad"
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout: Positive = 60
