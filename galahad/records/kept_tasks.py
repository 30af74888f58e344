"""The copies that a run folder and a pin keep of tasks that aren't LIBERO's.

A run's copies are an ordinary task folder, tasks/<suite>/, with a .npy beside each BDDL file.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from weakref import WeakValueDictionary

import numpy as np
from pydantic import BaseModel, ConfigDict

from galahad.errors import InputError
from galahad.records.files import reading, write_atomically
from galahad.records.run import Run
from galahad.tasks.bddl import read_bddl_text
from galahad.tasks.catalog import NO_STATES, Task, TaskFiles, load_task
from galahad.tasks.custom import OwnSuite, TaskFolder, check_trust
from galahad.tasks.init_states import as_npy, read_init_states
from galahad.tasks.plus_assets import AS_MODULE

TASKS = "tasks"
Entries = Mapping[str, Mapping[str, str]]
"""A manifest's `task_files`."""

_recorded: WeakValueDictionary[tuple[str | None, ...], Task] = WeakValueDictionary()
"""Runs with the same task get one object, and so can share a simulator."""


def copy_tasks(folder: Path, suite: str, tasks: Mapping[str, TaskFiles]) -> None:
    """Copy `tasks`, by name, into the run folder `folder`."""
    for name, files in tasks.items():
        bddl, states = copy_paths(folder, suite, name)
        write_atomically(bddl, files.bddl)
        if files.states.size:
            write_atomically(states, as_npy(files.states))


def copy_paths(folder: Path, suite: str, name: str) -> tuple[Path, Path]:
    """Where a run folder keeps a task's BDDL file and its init states.

    A record may come from anyone, so a name that leads out of the folder is refused.
    """
    inside = f"{suite}/{name}"
    if not suite or PurePosixPath(inside).is_absolute() or ".." in inside.split("/"):
        raise InputError(f"{inside!r} is not the name of a task.")
    return folder / TASKS / f"{inside}.bddl", folder / TASKS / f"{inside}.npy"


def has_copy(run: Run, suite: str, name: str) -> bool:
    return "problem" in run.manifest.task_files.get(f"{suite}/{name}", {})


def recorded_task(run: Run, suite: str, name: str) -> Task:
    """The task of one of a run's episodes: the run's own copy, or else LIBERO's."""
    if not has_copy(run, suite, name):
        return load_task(suite, name)
    module, files = trusted_module(run), read_copy(run, suite, name)
    _check(run, suite, name, files)
    key = suite, name, module, *files.record.values()
    if key not in _recorded:
        _recorded[key] = OwnSuite(suite, {name: files}, module).load(name)
    return _recorded[key]


def read_copy(run: Run, suite: str, name: str) -> TaskFiles:
    """The run's copy of a task as it is on disk. `is_intact` checks it against the manifest."""
    bddl, states = copy_paths(run.path, suite, name)
    files = TaskFiles(read_bddl_text(bddl), read_init_states(states), bddl, states)
    return _as_recorded(files, run.manifest.task_files.get(f"{suite}/{name}", {}))


def trusted_module(run: Run) -> str | None:
    """The run's `task.module`. It is refused unless the user trusts it."""
    asked = run.manifest.config.get("task", {})
    if asked.get("prompts"):  # No code is run from a copy of LIBERO-Plus.
        return f"{AS_MODULE}{asked['folder']}"
    module: str | None = asked.get("module")
    check_trust(module, run.path)
    if module is not None:
        sys.path.extend(each for each in run.manifest.launch.config_dirs if each not in sys.path)
    return module


def kept_suite(run: Run) -> OwnSuite | None:
    """All the tasks that a run of `task.folder` was planned from. None for any other run."""
    manifest = run.manifest
    asked = manifest.config.get("task", {})
    if asked.get("folder") is None or asked.get("prompts"):  # LIBERO-Plus is read anew.
        return None
    suite = manifest.plan[0].suite
    folder = copy_paths(run.path, suite, "any")[0].parent
    if not folder.is_dir():
        raise InputError(f"{folder} is missing, which held the run's copy of its tasks.")
    files = dict(TaskFolder(folder, exact=True))
    for name in (key.removeprefix(f"{suite}/") for key in manifest.task_files):
        files[name] = read_copy(run, suite, name)
        _check(run, suite, name, files[name])
    return OwnSuite(suite, files, asked.get("module"))


def is_intact(run: Run, suite: str, name: str, files: TaskFiles) -> bool:
    return files.record.items() <= run.manifest.task_files[f"{suite}/{name}"].items()


class PinnedTask(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    bddl: str
    init_states: list[str]
    """Each row's numbers, with spaces between them."""


class PinnedSuite(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    jobs: list[str]
    """The jobs that ran these tasks, by their folders in the pin."""
    name: str
    tasks: dict[str, PinnedTask]

    def suite(self, pin: Path, entries: Entries, module: str | None) -> OwnSuite:
        found = {}
        for name, task in self.tasks.items():
            place = pin / self.name / name
            with reading(f"{pin}, in the initial states of {name},"):
                rows = [list(map(float, row.split())) for row in task.init_states]
                files = TaskFiles(task.bddl, np.array(rows) if rows else NO_STATES, place, place)
                found[name] = _as_recorded(files, entries.get(f"{self.name}/{name}", {}))
        return OwnSuite(self.name, found, module)


def pinned_suites(runs: Mapping[str, Run]) -> list[PinnedSuite]:
    """The folder tasks of `runs`, which go by their names in the pin. Equal suites are joined."""
    pinned: list[PinnedSuite] = []
    for job, run in runs.items():
        if (suite := kept_suite(run)) is None:
            continue
        tasks = {
            name: PinnedTask(
                bddl=files.bddl,
                init_states=[" ".join(map(repr, row)) for row in files.states.tolist()],
            )
            for name, files in suite.files.items()
        }
        same = [each for each in pinned if (each.name, each.tasks) == (suite.name, tasks)]
        if same:
            same[0].jobs.append(job)
        else:
            pinned.append(PinnedSuite(jobs=[job], name=suite.name, tasks=tasks))
    return pinned


def _as_recorded(files: TaskFiles, entry: Mapping[str, str]) -> TaskFiles:
    if "drawn_from" not in entry:
        return files
    with reading(f"The record of {files.bddl_path}"):
        return replace(files, drawn_from=int(entry["drawn_from"]), rejected=int(entry["rejected"]))


def _check(run: Run, suite: str, name: str, files: TaskFiles) -> None:
    if not is_intact(run, suite, name, files):
        raise InputError(
            f"{files.bddl_path} or its initial states have changed since the run kept them: they "
            "no longer give the hashes in manifest.json."
        )
