"""Read and check a file of episodes: a table, lerobot's eval_info.json, or OpenVLA's log."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, StrictBool, ValidationError, create_model

from galahad.errors import InputError, explain, unknown
from galahad.importing.source import (
    MAX_EPISODES,
    ImportedFile,
    ReportedEpisode,
    at,
    check_trial,
    init_states,
    task_named,
    tasks_called,
)
from galahad.policies.scripted.blind import read_actions
from galahad.tasks.catalog import task_names
from galahad.tasks.sheets import Label, TaggedRow, WholeNumber, column_name, read_table, read_text

MAX_ACTIONS = 10_000
"""Of one episode. LIBERO's longest usual budget is 520."""

OUTCOMES = {
    **dict.fromkeys(("true", "yes", "1", "1.0", "1,0", "1.00", "1,00", "success"), True),
    **dict.fromkeys(("false", "no", "0", "0.0", "0,0", "0.00", "0,00", "failure"), False),
}
SENTENCE_COLUMNS = ("task_name", "task_description", "instruction", "language", "prompt")
"""Further columns that often say which task it was, and so show a wrong index."""
CONDITION = "condition"
UNKNOWN_STATES = (
    "The file is from an older lerobot, in which an episode's initial state depended on the batch "
    "size and on how earlier episodes ended. The rates are its own. Episode i of a task is taken "
    "as trial i, so pairs may be of different scenes; if scenes were repeated, intervals are too "
    "narrow."
)
OPENVLA_SUITE = re.compile(r"^Task suite: (\S+)\s*$", re.MULTILINE)
OPENVLA_LINE = re.compile(
    r"Task suite: (?P<suite>\S+)|Task: (?P<sentence>.+)|Starting episode (?P<number>\d{1,9})\.\.\."
    r"|Success: (?P<success>.*)|(?:Caught exception|Episode error): ?(?P<exception>.*)"
    r"|Using initial states from (?P<states>.+)"
)


def read_source(path: Path, columns: Mapping[str, str]) -> ImportedFile:
    """Read a file in any known format, and check it whole. `columns` is for a table."""
    if path.suffix.lower() == ".json":
        source = read_eval_info(path)
    elif path.suffix.lower() in (".txt", ".log") and OPENVLA_SUITE.search(text := read_text(path)):
        source = read_openvla_log(path, text)
    else:
        source = read_episode_table(path, columns)
    if columns and source.format != "table":
        raise InputError(f"{path} is {source.format}'s own file, which has no columns to rename.")
    if not 0 < len(source.episodes) <= MAX_EPISODES:
        raise InputError(
            f"{path} has {len(source.episodes):,} episodes, where 1 to {MAX_EPISODES:,} are needed."
        )
    _refuse_duplicates(source)
    return source


def count_actions(episode: ReportedEpisode) -> int | None:
    """How many actions an episode's file holds; None without one. A bad file is refused."""
    if episode.actions is None:
        return None
    with at(episode.place):
        count = len(read_actions(episode.actions, str(episode.actions), MAX_ACTIONS))
        if not count:
            raise InputError(f"{episode.actions} holds no actions.")
    return count


def _refuse_duplicates(source: ImportedFile) -> None:
    seen: dict[object, ReportedEpisode] = {}
    for each in source.episodes:
        for name in source.conditions:
            if name not in each.tags:
                raise InputError(f"{each.place} has no {name}, which names its condition.")
        condition = tuple(each.tags[name] for name in source.conditions)
        first = seen.setdefault((each.policy, each.scene, each.repeat, condition), each)
        if first is each:
            continue
        differing = [n for n in first.tags | each.tags if first.tags.get(n) != each.tags.get(n)]
        advice = (
            f"They differ in {', '.join(differing):.300}. Say what tells them apart, with "
            "--column policy=NAME, --column condition=NAME or --column repeat=NAME."
            if differing and source.format == "table"
            else "Remove one"
            + ", or number them in a column repeat" * (source.format == "table")
            + "."
        )
        raise InputError(
            f"{each.place} has the policy, task and trial of {first.place.rpartition(', ')[2]}: "
            f"{each.task}, trial {each.trial}. {advice}"
        )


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


def read_episode_table(path: Path, columns: Mapping[str, str]) -> ImportedFile:
    """Read a table. `columns` maps our names to its own, and `condition` to several."""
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
    model = create_model("Episode", __base__=TaggedRow, **fields)
    try:
        rows = read_table(path, model, expected=sorted(taken), max_rows=MAX_EPISODES)
    except InputError as error:
        if "has no column named" not in str(error):
            raise
        raise InputError(f"{error} To use another name, add --column OURS=THEIRS.") from error
    episodes = [
        _table_episode(place, row, list(headings), path.parent) for place, row in rows.items()
    ]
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
    return ImportedFile("table", episodes, path.stem, tuple(conditions), notes=tuple(notes))


def _table_episode(
    place: str, row: TaggedRow, columns: Sequence[str], folder: Path
) -> ReportedEpisode:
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
    return ReportedEpisode(place, **cells, tags=row.tags)


def _crossed_column(episodes: Sequence[ReportedEpisode]) -> str | None:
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


class _LerobotEpisode(BaseModel):
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None


class _LerobotMetrics(BaseModel):
    successes: list[StrictBool]
    per_episode: list[_LerobotEpisode] | None = None
    """lerobot 0.7 has it, whose episode i of a task begins in init state i."""


class _LerobotTask(BaseModel):
    task_group: str
    task_id: Annotated[int, Field(ge=0)]
    metrics: _LerobotMetrics


class _LerobotInfo(BaseModel):
    per_task: list[_LerobotTask]


def read_eval_info(path: Path) -> ImportedFile:
    try:
        info = _LerobotInfo.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(
            f"{path} is not the eval_info.json of lerobot's LIBERO evaluation: {explain(error)}. "
            "Give any other results as a CSV table."
        ) from error
    episodes = []
    for number, each in enumerate(info.per_task):
        place, suite, metrics = f"{path}, per_task[{number}]", each.task_group, each.metrics
        details = metrics.per_episode or [_LerobotEpisode()] * len(metrics.successes)
        with at(place):
            task = task_named(suite, str(each.task_id))
            states = init_states(suite, task)
            if len(details) != len(metrics.successes):
                raise InputError("successes and per_episode differ in length.")
        for index, (success, detail) in enumerate(zip(metrics.successes, details, strict=True)):
            repeat, trial = divmod(index, states)  # lerobot begins the init states again.
            episodes.append(
                ReportedEpisode(
                    place, suite, task, trial, success, repeat=repeat, env_seed=detail.seed
                )
            )
    is_old = any(each.metrics.per_episode is None for each in info.per_task)
    name = path.absolute().parent.name if path.stem == "eval_info" else path.stem
    return ImportedFile("lerobot", episodes, name or "lerobot", caveats=(UNKNOWN_STATES,) * is_old)


def read_openvla_log(path: Path, text: str) -> ImportedFile:
    """Read the log of run_libero_eval.py, in OpenVLA or OpenVLA-OFT.

    The script takes a suite's tasks in order, and a task's episode n from init state n - 1.
    """
    episodes: list[ReportedEpisode] = []
    suite, sentence, index, unfinished = "", "", -1, 0
    trial: int | None = None
    tags: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if (found := OPENVLA_LINE.fullmatch(line.strip())) is None:
            continue
        place, value = f"{path}, line {number}", found[str(found.lastgroup)]
        with at(place):
            match found.lastgroup:
                case "suite":
                    suite, index = value, -1
                case "sentence":
                    sentence = value
                case "number":
                    unfinished += trial is not None
                    trial, tags = int(value) - 1, {}
                    index += trial == 0
                case "exception":
                    tags = {"exception": value or "with no message"}
                case "states":
                    raise InputError(
                        f"These episodes began in the states of {value}, which are not LIBERO's "
                        "trials."
                    )
                case "success":
                    if trial is None or trial < 0 or value not in ("True", "False"):
                        raise InputError("This is not the True or False of a started episode.")
                    task = _logged_task(suite, sentence, index)
                    check_trial(suite, task, trial)
                    # After an exception OpenVLA may print the outcome of the episode before.
                    success = value == "True" and not tags
                    episodes.append(ReportedEpisode(place, suite, task, trial, success, tags=tags))
                    trial = None
    caveats = []
    if unfinished := unfinished + (trial is not None):
        caveats.append(f"{unfinished} episode(s) of the log have no outcome, and are in no rate.")
    if broken := sum(bool(each.tags) for each in episodes):
        caveats.append(
            f"{broken} episode(s) ended in an exception, which the script counts as a failure, "
            "and so do these rates."
        )
    return ImportedFile("openvla", episodes, path.stem, caveats=tuple(caveats))


def _logged_task(suite: str, sentence: str, index: int) -> str:
    """The task of a log's sentence. In libero_90 several share one, and `index` tells which."""
    in_turn = task_names(suite)[index : index + 1]
    if in_turn and in_turn[0] in tasks_called(suite, sentence):
        return in_turn[0]
    return task_named(suite, sentence)
