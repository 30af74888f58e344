"""One line of the doctor's output."""

from dataclasses import dataclass
from typing import Literal

from galahad import terminal

STYLES = {"ok": "green", "": None, "warning": "yellow", "FAILED": "red"}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "", "warning", "FAILED"]
    """Empty for a fact that only the user can judge."""
    topic: str
    text: str

    def show(self) -> None:
        terminal.stdout.print(f"{self.level:8}", style=STYLES[self.level], end="")
        terminal.stdout.print(f"{self.topic:13}{self.text}")
