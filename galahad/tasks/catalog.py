"""LIBERO's suites and tasks, read from their files without starting the simulator."""

import contextlib
import difflib
import functools
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np

from galahad.errors import InputError, describe, unknown
from galahad.tasks.bddl import Problem, read_problem
from galahad.tasks.goals import Goal
from galahad.tasks.init_states import FIRST_OBJECT_COLUMN as FIRST_OBJECT_COLUMN
from galahad.tasks.init_states import FREE_JOINT_SIZE as FREE_JOINT_SIZE
from galahad.tasks.init_states import check_init_states, pose_columns
from galahad.tasks.installation import check_installation, path_setting

PERTURBED_SUITE = re.compile(r"libero_(spatial|object|goal|10)_(lan|task|object|swap)")
_UNREADABLE = (OSError, ValueError, EOFError, KeyError, BadZipFile, ZlibError, UnpicklingError)


@dataclass(frozen=True, eq=False)
class Task:
    suite: str
    name: str
    file_sentence: str
    """The instruction as LIBERO makes it from the file's name."""
    bddl_path: Path
    init_path: Path
    problem: Problem
    init_states: np.ndarray
    """(trials, 1 + nq + nv): time, positions and velocities."""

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
        return PERTURBED_SUITE.fullmatch(self.suite) is not None

    def initial_xy(self, name: str, trial: int) -> np.ndarray:
        """Where an init state puts a movable object, in metres."""
        return self.init_states[trial, pose_columns(self.problem, name)][:2]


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
    try:
        init_states = np.asarray(benchmark.get_task_init_states(index))
    except _UNREADABLE as error:
        raise InputError(f"{init_path} can't be read: {describe(error)}") from error
    if init_states.size == 0:
        raise InputError(f"{suite}/{name} can't run: its init file holds no states.")
    check_init_states(init_states, problem, init_path)
    return Task(suite, name, entry.language, bddl_path, init_path, problem, init_states)


def find_task(suite: str, part: str) -> Task:
    """The one task whose name is, or contains, `part`."""
    names = task_names(suite)
    if part in names:
        return load_task(suite, part)
    wanted = part.strip().lower().replace(" ", "_")
    if wanted.isdigit():
        raise InputError(
            f"Tasks go by name, not by index ({part}), since tools number them differently. "
            f"`galahad tasks {suite}` lists the names."
        )
    matches = [name for name in names if wanted in name.lower()]
    if len(matches) == 1:
        return load_task(suite, matches[0])
    if matches:
        raise InputError(f"{part!r} fits {len(matches)} tasks of {suite}: {', '.join(matches)}.")
    nearest = sorted(names, key=lambda name: -_likeness(wanted, name.lower()))[:3]
    raise InputError(f"No task of {suite} is named like {part!r}. Nearest: {', '.join(nearest)}.")


def select_tasks(suite: str, parts: Sequence[str] | None) -> list[Task]:
    """The tasks that `parts` name, or the whole suite for None."""
    tasks = [find_task(suite, part) for part in (task_names(suite) if parts is None else parts)]
    for task in tasks:
        if tasks.count(task) > 1:
            raise InputError(f"task.names asks for {task.name} more than once.")
    return tasks


def _likeness(part: str, name: str) -> float:
    """How well `part` fits the run of as many words of `name` that it fits best."""
    words, length = name.split("_"), part.count("_") + 1
    runs = ("_".join(words[start : start + length]) for start in range(len(words)))
    return max(difflib.SequenceMatcher(None, part, run).ratio() for run in runs)
