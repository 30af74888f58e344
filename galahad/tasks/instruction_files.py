"""The user's own sentences: second instructions in `swap.file`, and wordings in `probe.file`."""

import difflib
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, create_model

from galahad.errors import InputError
from galahad.tasks.catalog import Suite, Task, find_task
from galahad.tasks.changes import mended
from galahad.tasks.goal_checks import check_goal
from galahad.tasks.goals import parse_goal
from galahad.tasks.instruction import Instruction
from galahad.tasks.sheets import (
    MAX_SENTENCE_LENGTH,
    Label,
    Sentence,
    TaggedRow,
    existing,
    read_table,
)

Switches = dict[Task, dict[str, Instruction]]
"""Each task's instructions, by their places in the file."""

MAX_WORDINGS = 100_000


def _as_text(goal: Any) -> Any:
    """YAML may give lists of words, as the command line does."""
    return " ".join(map(_as_text, goal)) if isinstance(goal, list) else goal


class SwitchRow(TaggedRow):
    task: Label
    instruction: Sentence
    goal: Annotated[str, BeforeValidator(_as_text), Field(max_length=MAX_SENTENCE_LENGTH)]


def read_switches(path: Path, suite: str | Suite) -> Switches:
    """The rows of `swap.file` by task. All are checked, also those of tasks that aren't run."""
    status = existing("swap.file", path).stat()
    return _read_switches(path, suite, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=8)
def _read_switches(path: Path, suite: str | Suite, _version: tuple[int, ...]) -> Switches:
    """Cached, as the planner asks for every scene. `_version` changes if the file is edited."""
    switches: Switches = {}
    places: dict[object, str] = {}
    for place, row in read_table(path, SwitchRow).items():
        try:
            task = find_task(suite, row.task)
            goal = parse_goal(row.goal, [predicate[0] for predicate in task.goal])
            check_goal(task.problem, goal)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        cell = task, row.instruction, frozenset(goal), frozenset(row.tags.items())
        if (first := places.setdefault(cell, place)) != place:
            raise InputError(f"{place}: this switch is already in {first}. Use `repeats` for that.")
        switches.setdefault(task, {})[place] = Instruction(row.instruction, goal, tags=row.tags)
    return switches


@dataclass(frozen=True, eq=False)
class Wording:
    """A row of `probe.file`: a sentence to say in place of a usual one."""

    sentence: str
    match: str
    """The name of its task, or the usual sentence that it stands in for."""
    tags: dict[str, str]
    place: str
    """Such as "a.csv, line 3"."""


def read_wordings(
    path: Path, text_column: str, match_column: str, group_by: Sequence[str]
) -> list[Wording]:
    """The rows of `probe.file`, in order. Columns are named as `column_name` writes them."""
    model = create_model(
        "Row",
        __base__=TaggedRow,
        text=(Sentence, Field(alias=text_column)),
        match=(Label, Field(alias=match_column)),
    )
    rows = read_table(
        path,
        model,
        expected=group_by,
        max_rows=MAX_WORDINGS,
        map_columns=(match_column, text_column),
    )
    wordings = []
    for place, row in rows.items():
        cells, tags = row.model_dump(by_alias=True), row.tags
        tags |= {name: cells[name] for name in (text_column, match_column) if name in group_by}
        match = cells[match_column]
        if match_column == "task_id" and match.isdecimal() and "variant" in row.model_fields_set:
            # LIBERO-X's rows give two parts of a name, as in ..._LEVEL4__T63__A1_place_the_...
            match = f"__T{match.lstrip('0')}_" + (
                f"_{tags['variant']}_" if "variant" in tags else ""
            )
        wordings.append(Wording(cells[text_column], match, tags, place))
    for column in (each for each in group_by if each not in (text_column, match_column)):
        _check_spelling(wordings, column)
    return wordings


def _check_spelling(wordings: Sequence[Wording], column: str) -> None:
    """Refuse a group that is typed in two ways, which would be reported as two."""
    spellings: dict[str, Wording] = {}
    for wording in (each for each in wordings if column in each.tags):
        first = spellings.setdefault(plain(value := wording.tags[column]), wording)
        if first.tags[column] != value:
            raise InputError(
                f"{wording.place}: {column} is {value!a}, and {first.tags[column]!a} in "
                f"{first.place}. Spell one group one way, or name two apart."
            )


def plain(sentence: str) -> str:
    """A sentence without its case, spacing, Unicode form and full stop, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", sentence).casefold().split()).rstrip(". ")


class TaskFinder:
    """Finds tasks by name or usual sentence: among those of the run, and else in their suite."""

    def __init__(self, tasks: Sequence[Task], sentence_of: Callable[[Task], str]) -> None:
        self._suite, self._sentence_of = tasks[0].home, sentence_of
        self._names = set(self._suite.names())
        self._of_the_run = _by_sentence(tasks, lambda task: [self.sentence(task)])

    def sentence(self, task: Task) -> str:
        """What this run says for the task, `plain`, and mended where that names another goal."""
        return plain(mended(self._sentence_of(task)))

    def find(self, match: str) -> list[Task]:
        """The tasks that a row's name or sentence means. Several may share a sentence."""
        if match in self._names:
            return [self._suite.load(match)]
        if found := self._of_the_run.get(plain(match)) or self._of_the_suite.get(plain(match)):
            # A run keeps the tasks that it loads, so the row still fits once a folder is gone.
            return [self._suite.load(task.name) for task in found]
        # Part of a sentence, such as "open the top drawer", may mean less than the task does.
        if not re.search(r"\s", match):
            return [find_task(self._suite, match)]
        nearest = difflib.get_close_matches(plain(match), self._of_the_suite, n=1)
        raise InputError(
            f"{match!r} is neither the name nor the usual sentence of a task of "
            f"{self._suite.name}. "
            + (f"The nearest is {nearest[0]!r}. " if nearest else "")
            + "Check task.suite and probe.match_column."
        )

    @functools.cached_property
    def _of_the_suite(self) -> dict[str, list[Task]]:
        tasks = self._suite.runnable()
        told = _by_sentence(tasks, lambda task: [self.sentence(task)])
        return _by_sentence(tasks, _own_sentences) | told


def _own_sentences(task: Task) -> list[str]:
    """The BDDL sentence, and the file name's where that is known to describe the task."""
    is_named_truly = task.source is None and not task.perturbed
    return [task.bddl_sentence, *([task.file_sentence] if is_named_truly else [])]


def _by_sentence(
    tasks: Iterable[Task], sentences_of: Callable[[Task], list[str]]
) -> dict[str, list[Task]]:
    found = defaultdict(list)
    for task in tasks:
        for sentence in set(map(plain, sentences_of(task))):
            found[sentence].append(task)
    return dict(found)
