"""List the installed tasks, and check a suite or a folder of tasks before it is run."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from galahad import terminal
from galahad.alignment.lint import print_lint
from galahad.alignment.task_checks import (
    MAX_PICTURES,
    SceneCheck,
    TaskCheck,
    check_files,
    check_scenes,
    write_layouts,
    write_sheet,
)
from galahad.api.arguments import AnyPath, as_guest
from galahad.errors import InputError, check_count
from galahad.records.files import claim
from galahad.sim.layouts import MAX_DRAWN, USUAL_TRIALS
from galahad.tasks.catalog import (
    InstalledSuite,
    Suite,
    Task,
    load_task,
    select_tasks,
    suite_names,
    task_names,
)
from galahad.tasks.custom import OwnSuite

MAIN_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")
MAX_BUILT_UNASKED = 100
MAX_WORKERS = 256
TRIALS_CHECKED = 3
MAX_SWITCHES_LISTED = 6


def list_tasks(
    suite: str | None = None,
    names: Sequence[str] = (),
    *,
    lint: bool = False,
    every_suite: bool = False,
) -> list[Task]:
    """Print and give the tasks of an installed suite, by default those of the four main ones.

    `names` are full names or unique parts. `lint` prints where a task's words and goal may differ.
    """
    if suite is None and not lint:
        _print_suites(every_suite)
    tasks = []
    for name in [suite] if suite else MAIN_SUITES:
        loaded, reasons = (select_tasks(name, names), []) if names else _load(name)
        tasks += loaded
        for reason in reasons:
            terminal.stderr.print(reason, style="yellow")
    if lint:
        print_lint(tasks)
    else:
        for task in tasks:
            _print_fields(f"{task.suite}  {task.name}", _fields(task))
    return tasks


def is_task_folder(text: str) -> bool:
    """A bare name is LIBERO's suite, where it has one. `./` before it means the folder."""
    return text not in suite_names() and (os.sep in text or os.path.lexists(text))


def check_tasks(
    suite: AnyPath,
    names: Sequence[str] = (),
    *,
    init_folder: AnyPath | None = None,
    init_suffix: str | None = None,
    module: str | None = None,
    build: bool | None = None,
    trials: int | None = None,
    seed: int = 0,
    sheet: AnyPath | None = None,
    write_init: AnyPath | None = None,
    workers: int = 1,
    quiet: bool = False,
) -> list[TaskCheck]:
    """Check a folder of BDDL files or an installed suite, as `galahad tasks` does with these flags.

    Each task's check has its `name`, its `refusal` if it can't run, and `findings`, which are
    warnings. Scenes are built in workers; unless `build` says otherwise, for up to 100 tasks.
    """
    check_count("workers", workers, MAX_WORKERS)
    if trials is not None:
        check_count("trials", trials, MAX_DRAWN)
    with as_guest(quiet):
        source: Suite
        if not isinstance(suite, str) or is_task_folder(suite):
            source = OwnSuite.in_folder(
                str(suite), str(init_folder) if init_folder else None, module, init_suffix
            )
        elif init_folder or init_suffix or module or write_init:
            raise InputError(
                "--init-folder, --init-suffix, --module and --write-init need a folder of BDDL "
                "files."
            )
        else:
            source = InstalledSuite(suite)
        checks, png = check_files(source, names), Path(sheet) if sheet else None
        if (png or write_init) and build is False:
            raise InputError(
                "--sheet and --write-init build the scenes, so they can't take --no-build."
            )
        if png and (png.suffix.lower() != ".png" or len(checks) > MAX_PICTURES):
            raise InputError(f"--sheet takes a .png file, and at most {MAX_PICTURES} tasks.")
        unasked = build is None and len(checks) <= MAX_BUILT_UNASKED
        if builds := bool(build or png or write_init or unasked):
            trials = trials or (USUAL_TRIALS if write_init else TRIALS_CHECKED)
            if png:
                claim(png.parent, [png.name])
            check_scenes(checks, trials, seed, bool(png), workers)
        elif build is None:
            check_scenes(checks, 0, seed)
        for check in checks:
            _print_check(check)
        _print_summary(source, checks, builds, named=build is None)
        if png:
            write_sheet(checks, png)
            terminal.stdout.print(f"Contact sheet: {png}")
        if write_init:
            count = len(write_layouts(checks, Path(write_init)))
            terminal.stdout.print(
                f"Wrote the drawn initial states of {count} task(s) to {write_init}"
            )
    return checks


def _print_check(check: TaskCheck) -> None:
    fields = _fields(check.task) if check.task else {}
    if check.task and not check.refusal:
        fields["initial states"] = _origin(check.task, check.scene)
    if check.switches is not None:
        lists = (f"{change}: {_some(labels)}" for change, labels in check.switches.items())
        fields["switches to"] = "; ".join(lists) or "only what swap.instruction and swap.goal give"
    _print_fields(check.name, fields)
    for finding in check.findings:
        terminal.stdout.print(f"  {finding.check}: {finding.detail}", style="yellow")
    if check.refusal:
        terminal.stdout.print(f"  can't run: {check.refusal}", style="red")


def _origin(task: Task, scene: SceneCheck | None) -> str:
    if count := len(task.init_states):
        return f"{count}, in {task.init_path}"
    if scene is None or scene.drawn is None:
        return "none; a run draws them from its seed"
    return f"none; drew {len(scene.drawn)}, and rejected {scene.rejected}"


def _some(labels: list[str]) -> str:
    more = len(labels) - MAX_SWITCHES_LISTED
    return ", ".join(labels[:MAX_SWITCHES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _print_summary(suite: Suite, checks: Sequence[TaskCheck], built: bool, named: bool) -> None:
    refused = sum(check.refusal is not None for check in checks)
    warned = [check for check in checks if check.findings and not check.refusal]
    kinds = Counter(kind for check in warned for kind in {each.check for each in check.findings})
    by_kind = ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))
    terminal.stdout.print(
        f"\n{suite.name}: {len(checks):,} task(s); {refused:,} can't run; {len(warned):,} others "
        f"have warnings{f' ({by_kind})' if kinds else ''}.",
        style="bold",
    )
    if not built:
        terminal.stdout.print(
            f"No scene was built, so {'' if named else 'unknown categories, '}faults in building "
            "and solved or unstable starts were not looked for. Add --build, or name some tasks."
        )


def _load(suite: str) -> tuple[list[Task], list[str]]:
    """The tasks that can run, and why each of the others can't."""
    tasks, reasons = [], []
    for name in task_names(suite):
        try:
            tasks.append(load_task(suite, name))
        except InputError as error:
            reasons.append(str(error))
    return tasks, reasons


def _print_suites(every: bool) -> None:
    installed = suite_names()
    main = [suite for suite in (*MAIN_SUITES, "libero_90") if suite in installed]
    others = [suite for suite in installed if suite not in main]
    table = terminal.table("suite", "tasks", "trials", "can't run")
    for suite in main + others if every else main:
        tasks, reasons = _load(suite)
        trials = min((len(task.init_states) for task in tasks), default=0)
        table.add_row(suite, str(len(tasks)), str(trials), str(len(reasons) or ""))
    terminal.stdout.print(table, soft_wrap=False)
    if others and not every:
        terminal.stdout.print(
            f"`galahad tasks --all` lists {len(others)} more suites, LIBERO-PRO's among them."
        )


def _fields(task: Task) -> dict[str, str]:
    problem = task.problem
    return {
        "BDDL": task.bddl_sentence,
        "file name": task.file_sentence,
        "goal": problem.described_goal(task.goal),
        "objects": ", ".join(map(problem.described, problem.objects)),
        "fixtures": ", ".join(map(problem.described, problem.fixtures)),
    }


def _print_fields(title: str, fields: dict[str, str]) -> None:
    """Plain lines that are never wrapped, so that they can be searched and copied."""
    terminal.stdout.print(f"\n{title}", style="bold")
    if fields:
        terminal.stdout.print("\n".join(f"  {f'{k}:':<12} {v}" for k, v in fields.items()))
