"""Find, with no model, where a task's words and its goal may part."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing

import yaml

from galahad import terminal
from galahad.alignment.sentence_checks import Finding, lint_words
from galahad.config import CONF_DIR
from galahad.config.options import build
from galahad.sim.contract import Contract
from galahad.sim.simulators import FastSimulator
from galahad.tasks.catalog import Task
from galahad.tasks.goals import format_goal


def print_lint(tasks: Sequence[Task]) -> None:
    with terminal.progress_bar() as progress:
        each_task = progress.track(tasks, description="Checking tasks")
        findings = {task: [*lint_words(task), *lint_start(task)] for task in each_task}
    flagged = {task: found for task, found in findings.items() if found}
    for task, found in flagged.items():
        terminal.stdout.print(f"{task.suite}/{task.name}", style="bold")
        for finding in found:
            terminal.stdout.print(f"  {finding.check}: {finding.detail}")
    checks = Counter(check for found in flagged.values() for check in {f.check for f in found})
    by_check = ", ".join(f"{count} {check}" for check, count in sorted(checks.items()))
    summary = f"Flagged: {len(flagged)} of {len(tasks)} task(s)"
    terminal.stdout.print(f"{summary} ({by_check})." if checks else f"{summary}.")


def lint_start(task: Task) -> list[Finding]:
    """Ask LIBERO whether the goal holds in init row 0, once settled as under `env=libero`."""
    contract: Contract = build(yaml.safe_load((CONF_DIR / "env/libero.yaml").read_bytes()), "env")
    with closing(FastSimulator().open(task)) as world:
        world.use_collisions(contract.collisions)
        world.start(0, 0, contract.settle_steps, contract.settle_action)
        holds = world.holds(task.goal)
    return [Finding("holds at start", format_goal(task.goal))] if holds else []
