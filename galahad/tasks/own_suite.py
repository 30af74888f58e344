"""A suite of the user's own tasks: a folder, or the copies that a run or a pin keeps of one."""

import contextlib
import re
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from galahad.errors import InputError, printable, unknown
from galahad.tasks.bddl import Problem, parse_problem
from galahad.tasks.catalog import Task
from galahad.tasks.custom import ADVICE
from galahad.tasks.folder import TaskFolder
from galahad.tasks.goal_checks import check_evaluable
from galahad.tasks.goals import PREDICATE_ARITY
from galahad.tasks.init_states import check_init_states
from galahad.tasks.task_files import NO_STATES, TaskFiles


class OwnSuite:
    def __init__(self, name: str, files: Mapping[str, TaskFiles], module: str | None) -> None:
        self.name, self.files, self.module = name, files, module
        self._loaded: dict[str, Task] = {}

    @classmethod
    def in_folder(
        cls, folder: str | Path, init_folder: str | Path | None = None, module: str | None = None
    ) -> "OwnSuite":
        files = TaskFolder(folder, init_folder)
        return cls(printable(files.path.name) or "tasks", files, module)

    def names(self) -> list[str]:
        return sorted(self.files)

    def load(self, name: str) -> Task:
        if name not in self._loaded:
            if name not in self.files:
                raise unknown(f"task of {self.name}", name, self.files)
            self._loaded[name] = self._task(name, self.files[name])
        return self._loaded[name]

    def runnable(self) -> list[Task]:
        return self._runnable

    @cached_property
    def _runnable(self) -> list[Task]:
        """Read aside, so that `kept` doesn't hold them all."""
        tasks = []
        for name in self.names():
            with contextlib.suppress(InputError):
                tasks.append(self._loaded.get(name) or self._task(name, self.files[name]))
        return tasks

    def with_files(self, files: dict[str, TaskFiles]) -> "OwnSuite":
        return OwnSuite(self.name, ChainMap(files, self.files), self.module)  # type: ignore[arg-type]

    def kept(self) -> "OwnSuite":
        """The tasks that have been loaded, in memory. Planning with these gives the same plan."""
        files = {name: task.files for name, task in sorted(self._loaded.items()) if task.files}
        return OwnSuite(self.name, files, self.module)

    def unchecked(self, name: str) -> Task:
        """To describe a task that `load` may refuse. Never run it."""
        return self._parsed(name, self.files[name])

    def _task(self, name: str, files: TaskFiles) -> Task:
        task = self._parsed(name, files)
        try:
            _check_own_goal(task.problem)
        except InputError as error:
            raise InputError(f"{files.bddl_path}: {error}") from error
        if files.states.size:
            check_init_states(files.states, task.problem, files.init_path)
        return replace(task, init_states=files.states.astype(np.float64, copy=False))

    def _parsed(self, name: str, files: TaskFiles) -> Task:
        problem = parse_problem(files.bddl, files.bddl_path)
        return Task(
            self.name,
            name,
            _sentence_in(name),
            files.bddl_path,
            files.init_path,
            replace(problem, extended=self.module is not None),
            NO_STATES,
            files,
            self,
            self.module,
        )


def _check_own_goal(problem: Problem) -> None:
    for predicate in problem.goal:
        if predicate[0] in PREDICATE_ARITY:
            check_evaluable(problem, predicate)
        elif not problem.extended:
            raise InputError(f"{unknown('predicate', predicate[0], PREDICATE_ARITY)} {ADVICE}")
    if set(problem.goal) <= set(problem.init):
        raise InputError("Its (:init ...) has all of its goal, so it is solved at the start.")


def _sentence_in(name: str) -> str:
    """As LIBERO makes it, which drops a start such as KITCHEN_SCENE3_."""
    stem = re.sub(r"^[A-Z_]*SCENE\d+_", "", name.rpartition("/")[2])
    return stem.replace("_", " ")
