"""The suites that a config runs: some of LIBERO's, or the user's folder with its layouts drawn."""

import functools
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import FatalError, InputError
from galahad.experiment.libero_plus import plus_suite
from galahad.experiment.probe import Probe
from galahad.records.kept_tasks import copy_tasks
from galahad.sim.layouts import MAX_DRAWN, USUAL_TRIALS, LayoutDrawer, Layouts, env_seed
from galahad.sim.simulators import LiberoSimulator
from galahad.tasks.catalog import (
    NO_STATES,
    InstalledSuite,
    Suite,
    Task,
    TaskFiles,
    names_like,
    select_tasks,
    suite_names,
)
from galahad.tasks.custom import OwnSuite
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

_drawn: dict[tuple[object, ...], Layouts] = {}
"""A sweep plans each of its jobs twice, and mostly on the same scenes."""


def by_suite(config: RunConfig) -> list[RunConfig]:
    """For each suite with a task to run, the config that runs its part alone.

    A name of `task.names` counts in every suite that has such a task, and SUITE/NAME only in one.
    """
    asked = config.task
    if asked.is_own or len(asked.suites) == 1:
        return [config.with_task_keys(suite=asked.suites[0])]
    alone = {name: config.with_task_keys(suite=name) for name in asked.suites}
    if asked.names is None:
        return list(alone.values())
    suites = {name: suite_of(each) for name, each in alone.items()}
    names: dict[str, list[str]] = {name: [] for name in suites}
    for given in asked.names:
        prefix, _, part = given.rpartition("/")
        allowed = [name for name, suite in suites.items() if prefix in ("", name, suite.name)]
        homes = [name for name in allowed if names_like(suites[name], part)]
        if not homes:
            raise InputError(
                f"No task of {', '.join(suites)} is named like {given!r}. `galahad tasks SUITE` "
                "lists the names."
            )
        for name in homes:
            names[name].append(part)
    return [alone[name].with_task_keys(names=parts) for name, parts in names.items() if parts]


def selected_tasks(config: RunConfig) -> dict[Suite, list[Task]]:
    """Each suite that a config runs, with the tasks of it that `task.names` asks for."""
    suites = ((suite_of(each), each.task.names) for each in by_suite(config))
    return {suite: select_tasks(suite, names) for suite, names in suites}


def suites_of(config: RunConfig) -> dict[str, Suite]:
    """The suites that a config runs, by the name that their episodes give."""
    return {suite.name: suite for suite in map(suite_of, by_suite(config))}


def suite_of(config: RunConfig) -> Suite:
    """The suite of a config that has one, with layouts drawn for tasks that have no init states.

    In a worker it reads no file, since the config of a plan carries its own tasks.
    """
    asked, (name,) = config.task, config.task.suites
    probe: Probe = build(config.probe, "probe")
    if asked.prompts and probe.suite(name) == name:
        return plus_suite(config)
    if asked.folder is None:
        return InstalledSuite(probe.suite(name))
    suite = asked.kept or OwnSuite.in_folder(
        asked.folder, asked.init_folder, asked.module, asked.init_suffix
    )
    if probe.suite(name) != name:
        raise InputError(
            f"probe={config.choices['probe']} runs one of LIBERO's suites, so it can't take "
            "task.folder."
        )
    trials = USUAL_TRIALS if asked.trials == "all" else asked.trials
    count = trials if isinstance(trials, int) else max(trials) + 1
    lacking = [task for task in select_tasks(suite, asked.names) if _lacks(task, config, count)]
    return suite.with_files(dict(_draw(lacking, config, count))) if lacking else suite


def revisions_of(config: RunConfig, suite: Suite) -> Any:
    """The `revisions` option, whose file may name the tasks of `task.folder`."""
    own = {"own_suite": suite} if config.task.folder and config.revisions.get("file") else {}
    return build(config.revisions | own, "revisions")


def check_tasks(tasks: Sequence[Task], config: RunConfig) -> None:
    """For a worker: refuse tasks that name something that the simulator lacks."""
    simulator = build(config.sim, "sim")
    for task in tasks:
        if task.files and isinstance(simulator, LiberoSimulator):
            simulator.check(task)


def keep_tasks(config: RunConfig, folder: Path) -> None:
    """Copy into a run folder whatever of a plan's tasks LIBERO doesn't ship."""
    for each in by_suite(config):
        suite = suite_of(each)
        tasks = select_tasks(suite, None if each.task.kept else each.task.names)
        copy_tasks(folder, suite.name, {task.name: task.files for task in tasks if task.files})


def task_caveats(tasks: Sequence[Task]) -> Iterator[str]:
    """What a reader of the results must know of tasks that aren't LIBERO's."""
    own = [task.files for task in tasks if task.files]
    if own and tasks[0].suite in suite_names():
        yield (
            f"{len(own)} task(s) of {tasks[0].suite} were read from the user's own files, and not "
            "from LIBERO's suite of that name."
        )
    if drawn := [files for files in own if files.drawn_from is not None]:
        yield (
            f"{len(drawn)} task(s) came with no initial states, so theirs were drawn from the "
            f"seed; {sum(files.rejected for files in drawn)} unstable or solved ones were rejected."
        )


def _lacks(task: Task, config: RunConfig, count: int) -> bool:
    """Whether a task needs layouts drawn: it has none, too few, or those of another seed."""
    assert task.files is not None
    if task.files.drawn_from is None:
        return not len(task.init_states)
    return task.files.drawn_from != config.seed or len(task.init_states) < count


def _draw(tasks: list[Task], config: RunConfig, count: int) -> Iterator[tuple[str, TaskFiles]]:
    """Draw `count` layouts of each task. Always on this machine, since the plan rests on them."""
    if count > MAX_DRAWN:
        raise InputError(
            f"task.trials asks for {count:,} initial states of {tasks[0].name}, which has no "
            f"init file. At most {MAX_DRAWN:,} are drawn."
        )

    def key(task: Task) -> tuple[object, ...]:
        assert task.files is not None
        scene = task.suite, task.name, task.files.record["problem"], task.module
        return *scene, config.seed, count, str(config.sim)

    jobs = [
        (
            replace(task, init_states=NO_STATES, source=None),
            [env_seed(config.seed, task, trial) for trial in range(count)],
        )
        for task in tasks
        if task.module or key(task) not in _drawn  # A module may have been edited since.
    ]
    executor = LocalExecutor(workers=min(config.executor.get("workers", 1), os.cpu_count() or 1))
    make_drawer = functools.partial(LayoutDrawer, build(config.sim, "sim"))
    with (
        tempfile.TemporaryDirectory(prefix="galahad-layouts-") as logs,
        Pool(executor, make_drawer, Path(logs)) as pool,
        terminal.progress_bar() as progress,
    ):
        bar = progress.add_task("Drawing initial states", total=len(jobs), visible=bool(jobs))
        for attempt in pool.map("draw", jobs, key=lambda job: job[0].name):
            if attempt.lost is None:
                _drawn[key(attempt.job[0])] = attempt.result
                progress.advance(bar)
            elif attempt.final:
                raise FatalError(
                    f"No initial state of {attempt.job[0].name} was drawn. {attempt.lost}"
                )
    for task in tasks:
        assert task.files is not None
        layouts = _drawn[key(task)]
        yield (
            task.name,
            replace(
                task.files, states=layouts.states, drawn_from=config.seed, rejected=layouts.rejected
            ),
        )
