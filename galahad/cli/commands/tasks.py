"""List LIBERO's suites and tasks, or check a folder of your own before you run it.

galahad tasks                        the main suites, and the tasks of the first four
galahad tasks libero_object milk     tasks by suite, and by a part of their name
galahad tasks libero_10 --lint       where a task's words and its goal may part
galahad tasks my_tasks/              check a folder of BDDL files; exits with 1 if one can't run
galahad tasks my_tasks/ --sheet scenes.png --write-init my_inits/
"""

import argparse
import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from galahad import terminal
from galahad.alignment.contact_sheet import MAX_PICTURES, write_sheet
from galahad.alignment.task_checks import Scene, TaskCheck, check_files, check_scenes, write_layouts
from galahad.errors import InputError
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
TRIALS_CHECKED = 3
MAX_SWITCHES_LISTED = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite",
        nargs="?",
        type=lambda text: text.removeprefix("task.suite=").removeprefix("task.folder="),
        help="a suite's name or a folder; default: the four main suites",
    )
    parser.add_argument("names", nargs="*", help="full names or unique parts; default: all")
    parser.add_argument("--lint", action="store_true", help="check the words against the goals")
    parser.add_argument("--all", action="store_true", help="list every installed suite")
    group = parser.add_argument_group("to check a folder")
    group.add_argument("--init-folder", metavar="DIR", help="as task.init_folder")
    group.add_argument("--module", metavar="NAME", help="as task.module")
    group.add_argument(
        "--build",
        action=argparse.BooleanOptionalAction,
        help=f"build each scene (default: for up to {MAX_BUILT_UNASKED} tasks)",
    )
    group.add_argument(
        "--trials",
        metavar="N",
        type=_up_to(MAX_DRAWN),
        help=f"init states to try or draw for each task (default: {TRIALS_CHECKED}, or "
        f"{USUAL_TRIALS} with --write-init)",
    )
    group.add_argument("--seed", metavar="N", type=int, default=0, help="as a run's (default: 0)")
    group.add_argument("--sheet", metavar="PNG", type=Path, help="draw the scenes on one picture")
    group.add_argument(
        "--write-init", metavar="DIR", type=Path, help="write out the init states that are drawn"
    )
    group.add_argument("--workers", metavar="N", type=_up_to(256), default=1, help="(default: 1)")


def run(args: argparse.Namespace) -> int:
    if _is_folder(args.suite):
        return _check(OwnSuite.in_folder(args.suite, args.init_folder, args.module), args)
    if args.init_folder or args.module or args.write_init:
        raise InputError("--init-folder, --module and --write-init need a folder of BDDL files.")
    if args.sheet or args.build:
        if args.suite is None:
            raise InputError("--sheet and --build need a suite or a folder.")
        return _check(InstalledSuite(args.suite), args)
    if args.suite is None and not args.lint:
        _print_suites(args.all)
    tasks = []
    for suite in [args.suite] if args.suite else MAIN_SUITES:
        loaded, reasons = (select_tasks(suite, args.names), []) if args.names else _load(suite)
        tasks += loaded
        for reason in reasons:
            terminal.stderr.print(reason, style="yellow")
    if args.lint:
        from galahad.alignment.lint import print_lint

        print_lint(tasks)
    else:
        for task in tasks:
            terminal.stdout.print(f"\n{task.suite}  {task.name}", style="bold")
            _print_fields(_fields(task))
    return 0


def _up_to(most: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"give a whole number from 1 to {most}, not {text!r}")
        return int(text)

    return count


def _is_folder(text: str | None) -> bool:
    """A bare name is LIBERO's suite, where it has one. `./` before it means the folder."""
    if text is None or text in suite_names():
        return False
    return os.sep in text or os.path.lexists(text)


def _check(suite: Suite, args: argparse.Namespace) -> int:
    checks = check_files(suite, args.names)
    if (args.sheet or args.write_init) and args.build is False:
        raise InputError(
            "--sheet and --write-init build the scenes, so they can't take --no-build."
        )
    if args.sheet and (args.sheet.suffix.lower() != ".png" or len(checks) > MAX_PICTURES):
        raise InputError(f"--sheet takes a .png file, and at most {MAX_PICTURES} tasks.")
    unasked = args.build is None and len(checks) <= MAX_BUILT_UNASKED
    builds = bool(args.build or args.sheet or args.write_init or unasked)
    if builds:
        trials = args.trials or (USUAL_TRIALS if args.write_init else TRIALS_CHECKED)
        if args.sheet:
            claim(args.sheet.parent, [args.sheet.name])
        check_scenes(checks, trials, args.seed, bool(args.sheet), args.workers)
    for check in checks:
        _print_check(check)
    _print_summary(suite, checks, builds)
    if args.sheet:
        write_sheet(checks, args.sheet)
        terminal.stdout.print(f"Contact sheet: {args.sheet}")
    if args.write_init:
        count = len(write_layouts(checks, args.write_init))
        terminal.stdout.print(
            f"Wrote the drawn init states of {count} task(s) to {args.write_init}"
        )
    return int(any(check.refusal for check in checks))


def _print_check(check: TaskCheck) -> None:
    fields = _fields(check.task) if check.task else {}
    if check.task and not check.refusal:
        fields["init states"] = _origin(check.task, check.scene)
    if check.switches is not None:
        lists = (f"{change}: {_some(labels)}" for change, labels in check.switches.items())
        fields["switches to"] = "; ".join(lists) or "only what swap.instruction and swap.goal give"
    terminal.stdout.print(f"\n{check.name}", style="bold")
    _print_fields(fields)
    for finding in check.findings:
        terminal.stdout.print(f"  {finding.check}: {finding.detail}", style="yellow")
    if check.refusal:
        terminal.stdout.print(f"  can't run: {check.refusal}", style="red")


def _origin(task: Task, scene: Scene | None) -> str:
    if count := len(task.init_states):
        return f"{count}, in {task.init_path}"
    if scene is None or scene.drawn is None:
        return "none; a run draws them from its seed"
    return f"none; drew {len(scene.drawn)}, and rejected {scene.rejected}"


def _some(labels: list[str]) -> str:
    more = len(labels) - MAX_SWITCHES_LISTED
    return ", ".join(labels[:MAX_SWITCHES_LISTED]) + (f" and {more} more" if more > 0 else "")


def _print_summary(suite: Suite, checks: Sequence[TaskCheck], built: bool) -> None:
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
            "No scene was built, so unknown categories and solved or unstable starts were not "
            "looked for. Add --build, or name some tasks."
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


def _print_fields(fields: dict[str, str]) -> None:
    """Plain lines that are never wrapped, so that they can be searched and copied."""
    if fields:
        terminal.stdout.print("\n".join(f"  {f'{k}:':<12} {v}" for k, v in fields.items()))
