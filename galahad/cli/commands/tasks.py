"""List suites and tasks, with both spellings of each instruction, the objects and the goal.

galahad tasks                        every suite, then the tasks of the four main ones
galahad tasks libero_object milk     tasks by suite, and by a part of their name
galahad tasks libero_10 --lint       where a task's words and its goal may part
"""

import argparse

from galahad import terminal
from galahad.errors import InputError
from galahad.tasks.catalog import Task, load_task, select_tasks, suite_names, task_names
from galahad.tasks.goals import format_goal

MAIN_SUITES = ("libero_spatial", "libero_object", "libero_goal", "libero_10")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "suite",
        nargs="?",
        type=lambda text: text.removeprefix("task.suite="),
        help="default: the four main suites",
    )
    parser.add_argument("names", nargs="*", help="full names or unique parts; default: all")
    parser.add_argument("--lint", action="store_true", help="check the words against the goals")


def run(args: argparse.Namespace) -> int:
    if args.suite is None and not args.lint:
        _print_suites()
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
            _print_task(task)
    return 0


def _load(suite: str) -> tuple[list[Task], list[str]]:
    """The tasks that can run, and why each of the others can't."""
    tasks, reasons = [], []
    for name in task_names(suite):
        try:
            tasks.append(load_task(suite, name))
        except InputError as error:
            reasons.append(str(error))
    return tasks, reasons


def _print_suites() -> None:
    table = terminal.table("suite", "tasks", "trials", "can't run")
    for suite in suite_names():
        tasks, reasons = _load(suite)
        trials = min((len(task.init_states) for task in tasks), default=0)
        table.add_row(suite, str(len(tasks)), str(trials), str(len(reasons) or ""))
    terminal.stdout.print(table, soft_wrap=False)


def _print_task(task: Task) -> None:
    terminal.stdout.print(f"\n{task.suite}  {task.name}", style="bold")
    terminal.stdout.print(
        f"  BDDL:       {task.bddl_sentence}\n"
        f"  file name:  {task.file_sentence}\n"
        f"  goal:       {format_goal(task.goal)}\n"
        f"  objects:    {', '.join(task.problem.objects)}\n"
        f"  fixtures:   {', '.join(task.problem.fixtures)}"
    )
