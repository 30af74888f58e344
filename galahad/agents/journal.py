"""All that an agent asked for or tried in one episode, in order."""

import json
from collections import Counter
from typing import Any

import numpy as np

TAMPERING = ("files", "network", "imports", "commands", "verbs", "messages")


def to_json(value: Any) -> str:
    """With small arrays as lists, to a tenth of a millimetre."""
    return json.dumps(value, default=lambda array: np.round(array, 4).tolist())


def to_jsonl(values: list[dict[str, Any]]) -> bytes:
    return "".join(f"{to_json(value)}\n" for value in values).encode()


class Journal:
    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []

    def write(self, step: int, event: str, **details: Any) -> None:
        self.entries.append({"step": step, "event": event, **details})

    def count(self, event: str) -> int:
        return sum(entry["event"] == event for entry in self.entries)

    def tamper_fields(self) -> dict[str, int]:
        counts = Counter(entry.get("tamper") for entry in self.entries)
        return {f"tamper_{kind}": counts[kind] for kind in TAMPERING}
