"""A table with one row for each episode, under our column names or the user's."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from galahad.errors import InputError, unknown
from galahad.importing.source import MAX_EPISODES, Reported, Source, at
from galahad.importing.tasks import check_trial, task_named, tasks_called
from galahad.tasks.sheets import Label, TaggedEntry, WholeNumber, column_name, read_table

OUTCOMES = {
    **dict.fromkeys(("true", "yes", "1", "1.0", "1,0", "1.00", "1,00", "success"), True),
    **dict.fromkeys(("false", "no", "0", "0.0", "0,0", "0.00", "0,00", "failure"), False),
}
SENTENCE_COLUMNS = ("task_name", "task_description", "instruction", "language", "prompt")
"""Further columns that often say which task it was, and so show a wrong index."""


def _outcome(cell: Any) -> bool:
    if (outcome := OUTCOMES.get(str(cell).strip().lower())) is None:
        raise ValueError("Write one episode's outcome as true or false, or as 1 or 0")
    return outcome


COLUMNS: dict[str, tuple[Any, Any]] = {
    "suite": (Label, ...),
    "task": (Label, ...),
    "trial": (WholeNumber, ...),
    "success": (Annotated[bool, BeforeValidator(_outcome)], ...),
    "policy": (Label | None, None),
    "repeat": (WholeNumber, 0),
    "env_seed": (Annotated[WholeNumber, Field(lt=2**32)] | None, None),
    "actions": (Label | None, None),
}
"""The type and the default of each."""
CONDITION = "condition"


def read_episode_table(path: Path, columns: Mapping[str, str]) -> Source:
    """`columns` maps our names to the table's. `condition` may name several, with commas."""
    for ours in columns.keys() - {*COLUMNS, CONDITION}:
        raise unknown("column", ours, [*COLUMNS, CONDITION])
    given = {ours: column_name(columns[ours]) for ours in COLUMNS if ours in columns}
    conditions = [column_name(each) for each in columns.get(CONDITION, "").split(",") if each]
    for heading, count in Counter([*given.values(), *conditions]).items():
        if count > 1:
            raise InputError(f"The column {heading} is given {count} meanings. Keep one.")
    taken = {*given.values(), *conditions}
    headings = {ours: ours for ours in COLUMNS if ours not in taken} | given
    for ours in (ours for ours, (_, default) in COLUMNS.items() if default is ...):
        if ours not in headings:
            raise InputError(f"No column is left for {ours}. Add --column {ours}=THEIRS.")
    fields: dict[str, Any] = {
        f"our_{ours}": (COLUMNS[ours][0], Field(COLUMNS[ours][1], alias=heading))
        for ours, heading in headings.items()
    }
    model = create_model("Episode", __base__=TaggedEntry, **fields)
    try:
        rows = read_table(path, model, expected=sorted(taken), max_rows=MAX_EPISODES)
    except InputError as error:
        if "has no column named" not in str(error):
            raise
        raise InputError(f"{error} To use another name, add --column OURS=THEIRS.") from error
    episodes = [_episode(place, row, list(headings), path.parent) for place, row in rows.items()]
    if len({each.policy is None for each in episodes}) > 1:
        place = next(each.place for each in episodes if each.policy is None)
        raise InputError(f"{place} names no policy, and other rows do.")
    if not conditions and any(CONDITION in each.tags for each in episodes):
        conditions = [CONDITION]
    notes = []
    if not conditions and (found := _crossed_column(episodes)):
        conditions = [found]
        notes.append(
            f"Each value of {found} is a condition, as with --column condition={found}. If they "
            f"are repeats, add --column repeat={found}."
        )
    return Source("table", episodes, path.stem, tuple(conditions), notes=tuple(notes))


def _episode(place: str, row: TaggedEntry, columns: Sequence[str], folder: Path) -> Reported:
    cells = {ours: getattr(row, f"our_{ours}") for ours in columns}
    with at(place):
        suite = cells["suite"] = cells["suite"].lower()
        task = task_named(suite, cells["task"])
        check_trial(suite, task, cells["trial"])
        for name in SENTENCE_COLUMNS if cells["task"][0].isdecimal() else ():
            if (others := tasks_called(suite, row.tags.get(name, ""))) and task not in others:
                raise InputError(
                    f"LIBERO's task {cells['task']} is {task}, but {name} says "
                    f"{row.tags[name]!r}. If the table numbers its tasks otherwise, add "
                    f"--column task={name}."
                )
    if cells.get("actions"):
        cells["actions"] = folder / cells["actions"].replace("\\", "/")
    cells["task"] = task
    return Reported(place, **cells, tags=row.tags)


def _crossed_column(episodes: Sequence[Reported]) -> str | None:
    """Where a policy has several rows for a scene, the further column that they are a grid over.

    It has as many values as a scene has rows at most, never one twice on a scene, and each on
    several scenes, which no measurement does. Columns that split the rows alike count as one.
    """
    cases = [(each.policy, each.scene, each.repeat) for each in episodes]
    if (most := max(Counter(cases).values())) == 1:
        return None
    splits: dict[tuple[int, ...], str] = {}
    for name in episodes[0].tags:
        values = [each.tags.get(name) for each in episodes]
        numbers = {value: number for number, value in enumerate(dict.fromkeys(values))}
        if len(numbers) != most or None in numbers:
            continue
        scenes = Counter(
            value for value, _ in {(v, e.scene) for v, e in zip(values, episodes, strict=True)}
        )
        if len(set(zip(cases, values, strict=True))) == len(cases) and min(scenes.values()) > 1:
            splits.setdefault(tuple(numbers[value] for value in values), name)
    return next(iter(splits.values())) if len(splits) == 1 else None
