"""LIBERO's suites and tasks, read from their files without starting the simulator."""

import contextlib
import difflib
import functools
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from galahad.errors import InputError, unknown
from galahad.tasks.bddl import Problem, read_problem
from galahad.tasks.goals import Goal

PERTURBED_SUITE = re.compile(r"libero_(spatial|object|goal|10)_(lan|task|object|swap)")
FIRST_OBJECT_COLUMN = 10  # After the time, seven arm joints and two fingers.
FREE_JOINT_SIZE = 7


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
        start = FIRST_OBJECT_COLUMN + FREE_JOINT_SIZE * list(self.problem.objects).index(name)
        return self.init_states[trial, start : start + 2]


def suite_names() -> list[str]:
    """The suites whose task files are installed."""
    from libero.libero import benchmark, get_libero_path

    root = Path(get_libero_path("bddl_files"))
    return [name for name in benchmark.get_benchmark_dict() if (root / name).is_dir()]


@functools.cache
def _benchmark(suite: str) -> Any:
    from libero.libero import benchmark

    if suite not in suite_names():
        if suite in benchmark.get_benchmark_dict():
            raise InputError(f"Suite {suite} can't run: LIBERO ships no task files for it.")
        raise unknown("suite", suite, suite_names())
    with contextlib.redirect_stdout(io.StringIO()):  # It announces its task order.
        return benchmark.get_benchmark_dict()[suite]()


def task_names(suite: str) -> list[str]:
    return list(_benchmark(suite).get_task_names())


@functools.cache
def load_task(suite: str, name: str) -> Task:
    """The task with this full name. One that can't run is refused, with the reason."""
    from libero.libero import get_libero_path

    names = task_names(suite)
    if name not in names:
        raise unknown(f"task of {suite}", name, names)
    benchmark, index = _benchmark(suite), names.index(name)
    entry = benchmark.get_task(index)
    bddl_path = Path(benchmark.get_task_bddl_file_path(index))
    try:
        problem = read_problem(bddl_path)
        init_states = np.asarray(benchmark.get_task_init_states(index))
    except FileNotFoundError as error:
        raise InputError(f"{suite}/{name} can't run: its BDDL or init file is missing.") from error
    if len(init_states) == 0:
        raise InputError(f"{suite}/{name} can't run: its init file holds no states.")
    init_folder = Path(get_libero_path("init_states")) / entry.problem_folder
    init_path = min(init_folder.glob(f"{entry.init_states_file}*"))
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
