"""Suites and their tasks, read from their files without starting the simulator."""

import contextlib
import difflib
import functools
import hashlib
import io
import re
import tempfile
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from galahad.errors import InputError, unknown
from galahad.tasks.bddl import Problem, read_bddl_text, read_problem, tokens_of
from galahad.tasks.goals import Goal
from galahad.tasks.init_states import (
    check_init_states,
    pose_columns,
    read_init_states,
)
from galahad.tasks.installation import check_installation, is_shipped, path_setting

HASH_LENGTH = 12
NO_STATES = np.empty((0, 0))

MAX_LISTED = 30
PERTURBED_SUITE = re.compile(r"libero_(spatial|object|goal|10)_(lan|task|object|swap)")


@dataclass(frozen=True, eq=False)
class TaskFiles:
    """The content of a task that LIBERO doesn't ship, to send to a worker or keep in a run."""

    bddl: str
    states: np.ndarray
    """(trials, 1 + nq + nv). It has no rows where the task came with none, until they are drawn."""
    bddl_path: Path
    init_path: Path
    """Where these were read, for messages. The files may be gone, or on another machine."""
    drawn_from: int | None = None
    """The seed, if the states were drawn."""
    rejected: int = 0
    """How many drawn layouts were passed over."""

    @cached_property
    def record(self) -> dict[str, str]:
        """The manifest's entry. Comments, spacing and the init file's format change no hash."""
        words = tokens_of(re.sub(r";[^\r\n]*", "", self.bddl))
        numbers = f"{self.states.shape}".encode() + self.states.astype("<f8").tobytes()
        entry = {"problem": _sha256(" ".join(words).encode()), "states": _sha256(numbers)}
        if self.drawn_from is not None:
            entry |= {"drawn_from": str(self.drawn_from), "rejected": str(self.rejected)}
        return entry

    @property
    def task_hash(self) -> str:
        """A hash that tells an edited task from the original. Drawn states are left out."""
        states = self.record["states"] if self.drawn_from is None else "drawn"
        return _sha256(f"{self.record['problem']} {states}".encode())[:HASH_LENGTH]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Suite(Hashable, Protocol):
    """A set of tasks: one of LIBERO's, or a user's folder."""

    @property
    def name(self) -> str: ...

    def names(self) -> list[str]: ...

    def load(self, name: str) -> "Task":
        """The task of this name, always as one object. One that can't run is refused."""

    def runnable(self) -> list["Task"]:
        """Every task that can run, to choose switches from. `load` those that are used."""


@dataclass(frozen=True, eq=False)
class Task:
    """One task of a suite, with its init states."""

    suite: str
    name: str
    file_sentence: str
    """The instruction as LIBERO makes it from the file's name."""
    bddl_path: Path
    init_path: Path
    problem: Problem
    init_states: np.ndarray
    """(trials, 1 + nq + nv): time, positions and velocities."""
    files: TaskFiles | None = None
    """Its content, unless that is what LIBERO ships."""
    source: Suite | None = None
    """The user's folder that it is from. None for a task of an installed suite."""
    module: str | None = None
    """What registers its own objects and predicates."""

    @property
    def home(self) -> Suite:
        return self.source or InstalledSuite(self.suite)

    @property
    def task_hash(self) -> str | None:
        """The content's hash for a task of a folder, and None for one of an installed suite."""
        return self.files.task_hash if self.files and self.source else None

    def is_same(self, other: "Task") -> bool:
        """Whether the two have the same name and content, even if they were read separately."""
        if self.files is None or other.files is None:
            return self is other
        is_named_alike = (self.suite, self.name) == (other.suite, other.name)
        return is_named_alike and self.files.record == other.files.record

    @contextlib.contextmanager
    def bddl_file(self) -> Iterator[Path]:
        """A file for LIBERO to read, on this machine and with the content that was planned."""
        if self.files is None:
            yield self.bddl_path
            return
        with tempfile.TemporaryDirectory(prefix="galahad-task-") as folder:
            path = Path(folder, "task.bddl")
            path.write_text(self.files.bddl, encoding="utf-8")
            yield path

    @property
    def bddl_sentence(self) -> str:
        """The instruction as the BDDL file gives it, case kept."""
        return self.problem.sentence

    @property
    def goal(self) -> Goal:
        return self.problem.goal

    @property
    def perturbed(self) -> bool:
        """Whether this is a LIBERO-PRO task, whose file name may describe another task."""
        return self.source is None and PERTURBED_SUITE.fullmatch(self.suite) is not None

    def initial_xy(self, name: str, trial: int) -> np.ndarray:
        """Where an init state puts a movable object, in metres."""
        return self.init_states[trial, pose_columns(self.problem, name)][:2]


@dataclass(frozen=True)
class InstalledSuite:
    name: str

    def names(self) -> list[str]:
        return task_names(self.name)

    def load(self, name: str) -> Task:
        return load_task(self.name, name)

    def runnable(self) -> list[Task]:
        return select_tasks(self, None)


def suite_names() -> list[str]:
    """The suites whose task files are installed."""
    check_installation()
    from libero.libero import benchmark, get_libero_path

    root = Path(get_libero_path("bddl_files"))
    return [name for name in benchmark.get_benchmark_dict() if (root / name).is_dir()]


@functools.cache
def _benchmark(suite: str) -> Any:
    installed = suite_names()
    from libero.libero import benchmark, get_libero_path

    if suite not in installed:
        if suite in benchmark.get_benchmark_dict():
            raise InputError(
                f"Suite {suite} can't run: LIBERO has no task files for it in "
                f"{Path(get_libero_path('bddl_files'))}. {path_setting()}".strip()
            )
        raise unknown("suite", suite, installed)
    with contextlib.redirect_stdout(io.StringIO()):  # It announces its task order.
        return benchmark.get_benchmark_dict()[suite]()


def task_names(suite: str) -> list[str]:
    return list(_benchmark(suite).get_task_names())


@functools.cache
def load_task(suite: str, name: str) -> Task:
    """The task with this full name. One that can't run is refused, with the reason."""
    names = task_names(suite)
    from libero.libero import get_libero_path

    if name not in names:
        raise unknown(f"task of {suite}", name, names)
    benchmark, index = _benchmark(suite), names.index(name)
    entry = benchmark.get_task(index)
    bddl_path = Path(benchmark.get_task_bddl_file_path(index))
    init_stem = Path(get_libero_path("init_states"), entry.problem_folder, entry.init_states_file)
    # Packagings differ in the suffix.
    init_path = min(init_stem.parent.glob(f"{init_stem.name}*"), default=init_stem)
    for path in (bddl_path, init_path):
        if not path.exists():
            raise InputError(
                f"{suite}/{name} can't run: {path} is missing. {path_setting()}".strip()
            )
    problem = read_problem(bddl_path)
    init_states = read_init_states(init_path)
    if init_states.size == 0:
        raise InputError(f"{suite}/{name} can't run: its init file holds no states.")
    check_init_states(init_states, problem, init_path)
    files = None
    if not (is_shipped(bddl_path, "bddl_files") and is_shipped(init_path, "init_files")):
        files = TaskFiles(read_bddl_text(bddl_path), init_states, bddl_path, init_path)
    return Task(suite, name, entry.language, bddl_path, init_path, problem, init_states, files)


def find_task(suite: str | Suite, part: str) -> Task:
    """The one task whose name is, ends in or contains `part`. Text names an installed suite."""
    home = InstalledSuite(suite) if isinstance(suite, str) else suite
    return home.load(name_in(home, part))


def names_like(home: Suite, part: str) -> list[str]:
    """The full names that are `part`, else that end in it, else that contain it."""
    names, wanted = home.names(), _plain(part.strip()).removesuffix(".bddl")
    if part in names:
        return [part]
    matches = [name for name in names if f"/{_plain(name)}".endswith(f"/{wanted}")]
    if wanted.isdigit() and not matches:
        raise InputError(
            f"Tasks go by name, not by index ({part}), since tools number them differently. "
            f"`galahad tasks {home.name}` lists the names."
        )
    return matches or [name for name in names if wanted in _plain(name)]


def name_in(home: Suite, part: str) -> str:
    """The full name of the one task of `home` that `part` names."""
    matches, suite = names_like(home, part), home.name
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(matches[:MAX_LISTED]) + (", ..." if matches[MAX_LISTED:] else ".")
        raise InputError(f"{part!r} fits {len(matches)} tasks of {suite}: {listed}")
    wanted = _plain(part.strip())
    nearest = sorted(home.names(), key=lambda name: -_likeness(wanted, name.lower()))[:3]
    raise InputError(f"No task of {suite} is named like {part!r}. Nearest: {', '.join(nearest)}.")


def select_tasks(suite: str | Suite, parts: Sequence[str] | None) -> list[Task]:
    """The tasks that `parts` name, or the whole suite for None."""
    home = InstalledSuite(suite) if isinstance(suite, str) else suite
    if parts is None:
        return [home.load(name) for name in home.names()]
    tasks = [find_task(home, part) for part in parts]
    for task in tasks:
        if tasks.count(task) > 1:
            raise InputError(f"task.names asks for {task.name} more than once.")
    return tasks


def _plain(name: str) -> str:
    return name.lower().replace(" ", "_")


def _likeness(part: str, name: str) -> float:
    """How well `part` fits the run of as many words of `name` that it fits best."""
    words, length = name.split("_"), part.count("_") + 1
    runs = ("_".join(words[start : start + length]) for start in range(len(words)))
    return max(difflib.SequenceMatcher(None, part, run).ratio() for run in runs)
