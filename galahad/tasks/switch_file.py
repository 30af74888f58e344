"""Read `swap.file`: the user's own second instructions, one in each row."""

import functools
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from galahad.errors import InputError
from galahad.tasks.catalog import Suite, Task, find_task
from galahad.tasks.goals import parse_goal
from galahad.tasks.instruction import Instruction
from galahad.tasks.sheets import (
    MAX_SENTENCE_LENGTH,
    Label,
    Sentence,
    TaggedEntry,
    existing,
    read_table,
)

Switches = dict[Task, dict[str, Instruction]]
"""Each task's instructions, by their places in the file."""


def _as_text(goal: Any) -> Any:
    """YAML may give lists of words, as the command line does."""
    return " ".join(map(_as_text, goal)) if isinstance(goal, list) else goal


class Switch(TaggedEntry):
    task: Label
    instruction: Sentence
    goal: Annotated[str, BeforeValidator(_as_text), Field(max_length=MAX_SENTENCE_LENGTH)]


def read_switches(path: Path, suite: str | Suite) -> Switches:
    """Every row is checked against its task in `suite`, whether or not the run has that task."""
    status = existing("swap.file", path).stat()
    return _read(path, suite, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=8)
def _read(path: Path, suite: str | Suite, _version: tuple[int, ...]) -> Switches:
    """The planner asks for every scene, and a program may edit the file between two plans."""
    switches: Switches = {}
    places: dict[object, str] = {}
    for place, row in read_table(path, Switch).items():
        try:
            task = find_task(suite, row.task)
            goal = parse_goal(row.goal, [predicate[0] for predicate in task.goal])
            task.problem.check_goal(goal)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        cell = task, row.instruction, frozenset(goal), frozenset(row.tags.items())
        if (first := places.setdefault(cell, place)) != place:
            raise InputError(f"{place}: this switch is already in {first}. Use `repeats` for that.")
        switches.setdefault(task, {})[place] = Instruction(row.instruction, goal, tags=row.tags)
    return switches
