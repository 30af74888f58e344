"""Values that a policy or a verifier reports step by step, and the file that keeps them."""

import json
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from galahad.errors import InputError, printable
from galahad.records.files import reading

SERIES_FILE = "step_values.json"
MAX_DRAWN = 4
"""Of an episode's series, the page and the clip draw the first few."""


def checked_series(series: Mapping[str, Any]) -> dict[str, dict[int, float | None]]:
    """A copy in plain numbers, with rising steps. A value that is NaN or infinite is None."""
    checked = {}
    for name, values in series.items():
        try:
            pairs = {operator.index(step): _finite(value) for step, value in values.items()}
            if min(pairs, default=0) < 0:
                raise ValueError("a step is negative")
        except (AttributeError, TypeError, ValueError, OverflowError, RuntimeError) as error:
            raise InputError(
                f"The series {name!r} must map each step to one number, as in "
                f"{{observation.step: value}}: {error}"
            ) from error
        checked[printable(str(name))] = dict(sorted(pairs.items()))
    return checked


def _finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def with_series(files: Mapping[str, bytes], series: Mapping[str, Any]) -> dict[str, bytes]:
    """An episode's further files, with the one that holds any checked `series`."""
    if SERIES_FILE in files:
        raise InputError(f"{SERIES_FILE} can't be added to an episode: give it as `series`.")
    return {**files, SERIES_FILE: json.dumps(series).encode()} if series else dict(files)


@dataclass(frozen=True)
class Series:
    """The values of one name that can be drawn, of which there is at least one."""

    name: str
    steps: list[int]
    values: list[float]


def read_series(folder: Path, n_steps: int) -> list[Series]:
    """Those in an episode's folder, without gaps and without steps that it never reached."""
    path = folder / SERIES_FILE
    if not path.is_file():
        return []
    with reading(path):
        match json.loads(path.read_bytes()):
            case dict(stored) if all(isinstance(each, dict) for each in stored.values()):
                numbered = {n: {int(s): v for s, v in each.items()} for n, each in stored.items()}
            case _:
                raise ValueError("it doesn't map names to steps and values")
        checked = checked_series(numbered)
    drawn = {
        name: {step: v for step, v in values.items() if v is not None and step <= n_steps}
        for name, values in checked.items()
    }
    return [Series(name, [*each], [*each.values()]) for name, each in drawn.items() if each]
