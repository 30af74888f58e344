"""What a file of someone else's episodes says in any format, and which LIBERO scenes it means."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from galahad.errors import InputError, unknown
from galahad.tasks.catalog import PERTURBED_SUITE, load_task, task_names

MAX_EPISODES = 100_000

NUMBERED_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10", "libero_90")
"""Those of LIBERO itself. Each packaging of another suite orders its tasks in its own way."""


@dataclass(frozen=True)
class ReportedEpisode:
    """One episode, as its authors give it."""

    place: str
    """Where it is in the file, for messages."""
    suite: str
    task: str
    """The task's full name."""
    trial: int
    success: bool
    policy: str | None = None
    repeat: int = 0
    env_seed: int | None = None
    actions: Path | None = None
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def scene(self) -> tuple[str, str, int]:
        return self.suite, self.task, self.trial


@dataclass(frozen=True)
class ImportedFile:
    """The episodes of one file, with what is known of how they were run."""

    format: str
    episodes: list[ReportedEpisode]
    name: str
    """For the policy of episodes that name none."""
    conditions: tuple[str, ...] = ()
    """The tags whose values are conditions, and so are never pooled."""
    caveats: tuple[str, ...] = ()
    """What must be shown beside the results."""
    notes: tuple[str, ...] = ()
    """How the file was read, for the terminal and the run's log."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Begin a refusal with the place in the file that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


@functools.cache
def task_named(suite: str, text: str) -> str:
    """The full name of the task with this name, sentence or index. A part of one is not enough."""
    names = task_names(suite)
    if number := re.fullmatch(r"([0-9]{1,9})([.,]0{1,2})?", text):
        return _numbered(suite, int(number[1]))
    found = tasks_called(suite, text)
    if not found:
        raise unknown(f"task of {suite}", text[:200], names)
    if len(found) > 1:
        raise InputError(
            f"{text!r} fits {len(found)} tasks of {suite}, such as {found[0]} and {found[1]}. "
            "Give the task's name."
        )
    return found[0]


def tasks_called(suite: str, text: str) -> list[str]:
    """The full names of the tasks that have this name or sentence."""
    return _wordings(suite).get(_plain(text), [])


def init_states(suite: str, task: str) -> int:
    """How many init states a task has."""
    return len(load_task(suite, task).init_states)


def check_trial(suite: str, task: str, trial: int) -> None:
    if trial >= (count := init_states(suite, task)):
        raise InputError(
            f"{task} has no trial {trial}. A trial is a row of its initial states, from 0 to "
            f"{count - 1}, and not a count from 1 or over all tasks."
        )


def _numbered(suite: str, index: int) -> str:
    names = task_names(suite)
    if suite not in NUMBERED_SUITES:
        raise InputError(
            f"The index {index} is ambiguous, since tools number the tasks of {suite} "
            "differently. Give the task's name."
        )
    if index >= len(names):
        raise InputError(
            f"{suite} has no task {index}. LIBERO numbers its tasks from 0 to {len(names) - 1}."
        )
    return names[index]


@functools.cache
def _wordings(suite: str) -> dict[str, list[str]]:
    """The full names of a suite's tasks, by each name and sentence that may stand for them.

    Where a BDDL sentence is another task's usual one, the usual one decides. In a perturbed suite
    people use both, so neither does.
    """
    usual: dict[str, dict[str, None]] = defaultdict(dict)
    other = usual if PERTURBED_SUITE.fullmatch(suite) else defaultdict(dict)
    for name in task_names(suite):
        try:
            task = load_task(suite, name)
        except InputError:  # It is refused, with the reason, if a row names it.
            continue
        usual[_plain(task.file_sentence)][name] = None
        other[_plain(task.bddl_sentence)][name] = None
    names = {_plain(name): [name] for name in task_names(suite)}
    return {text: list(found) for text, found in (other | usual).items()} | names


def _plain(text: str) -> str:
    """A sentence in lower case and with no full stop, or a name without its file's suffix."""
    return " ".join(text.removesuffix(".bddl").removesuffix(".").split()).lower()
