"""Find, with no model, where a task's words and its goal may differ."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import yaml

from galahad import terminal
from galahad.config import CONF_DIR
from galahad.config.options import build
from galahad.sim.contract import Contract
from galahad.sim.simulators import FastSimulator
from galahad.tasks.bddl import Problem
from galahad.tasks.catalog import Task
from galahad.tasks.goals import Predicate, format_goal
from galahad.tasks.phrases import DIRECTIONS, PARTS, mentions, needed_bodies, unmentioned, words_of

FindingKind = Literal[
    "sentences differ",
    "ambiguous",
    "unmentioned",
    "holds at start",
    "doubtful goal",
    "misleading name",
    "ignored",
    "outside its region",
    "unstable",
]

VERBS = {
    "open": r"\bopen\b",
    "close": r"\bclose\b",
    "turnon": r"\b(turn|switch)( \w+){0,2} on\b",
    "turnoff": r"\boff\b",
    "up": r"\b(up|lift|raise)\b",
}


@dataclass(frozen=True)
class LintFinding:
    check: FindingKind
    detail: str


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


def lint_start(task: Task) -> list[LintFinding]:
    """Ask LIBERO whether the goal holds in init row 0, once settled as under `env=libero`."""
    contract: Contract = build(yaml.safe_load((CONF_DIR / "env/libero.yaml").read_bytes()), "env")
    with closing(FastSimulator().open(task)) as world:
        world.use_collisions(contract.collisions)
        world.start(0, 0, contract.settle_steps, contract.settle_action)
        holds = world.holds(task.goal)
    return [LintFinding("holds at start", format_goal(task.goal))] if holds else []


def lint_words(task: Task) -> list[LintFinding]:
    """Check each sentence that a contract may send. On LIBERO-PRO and in a folder, the BDDL's."""
    by_name = [] if task.perturbed or task.source else [task.file_sentence]
    sentences = [task.bddl_sentence, *by_name]
    findings = list(_differences(task))
    for sentence in sentences:
        findings += lint_sentence(sentence, task.problem)
    return list(dict.fromkeys(findings))


def lint_sentence(sentence: str, problem: Problem) -> list[LintFinding]:
    findings = list(_bodies(sentence, problem))
    words = words_of(sentence)
    for predicate in problem.goal:
        if predicate[0] in VERBS and not re.search(VERBS[predicate[0]], " ".join(words)):
            given = ", which the scene starts with" if predicate in problem.init else ""
            detail = f"the goal needs {format_goal((predicate,))}{given}"
            findings.append(LintFinding("unmentioned", detail))
        if predicate[-1] in problem.regions:
            findings += _region(predicate, set(words), problem)
    return findings


def _differences(task: Task) -> Iterator[LintFinding]:
    in_name = _named(task.file_sentence, task.problem)
    in_bddl = _named(task.bddl_sentence, task.problem)
    if task.source and "the" not in task.file_sentence.lower().split():
        in_name |= in_bddl  # A name such as ext_04_butter leaves much out, and may do so.
    if in_name != in_bddl:
        only = {"the file name": in_name - in_bddl, "the BDDL": in_bddl - in_name}
        parts = (
            f"only {where} has {_listed(set(map(task.problem.described, names)))}"
            for where, names in only.items()
            if names
        )
        yield LintFinding("sentences differ", f'{"; ".join(parts)}: "{task.bddl_sentence}"')


def _named(sentence: str, problem: Problem) -> set[str]:
    """The bodies, parts, directions and states that a sentence names."""
    text = re.sub(r"\bon (the )?top of\b", "on", " ".join(words_of(sentence)))
    bodies = {name for mention in mentions(sentence, problem) for name in mention.fits}
    return bodies | set(text.split()) & {*DIRECTIONS, *PARTS, "not", "off", "open", "close"}


def _bodies(sentence: str, problem: Problem) -> Iterator[LintFinding]:
    needed = needed_bodies(problem)
    for name in sorted(unmentioned(sentence, problem)):
        yield LintFinding("unmentioned", f"the goal needs {problem.described(name)}")
    for mention in mentions(sentence, problem):
        means_all = mention.plural and mention.fits <= needed
        if len(mention.fits) > 1 and not mention.located and not means_all:
            yield LintFinding(
                "ambiguous",
                f'"{mention.text}" fits {_listed(set(map(problem.described, mention.fits)))}',
            )


def _region(predicate: Predicate, words: set[str], problem: Problem) -> Iterator[LintFinding]:
    name = predicate[-1]
    region = problem.regions[name]
    if region.ranges:
        x0, y0, x1, y1 = region.rectangle
        size = f"{abs(x1 - x0) * 100:.0f} by {abs(y1 - y0) * 100:.0f} cm"
        yield LintFinding("unmentioned", f"the goal needs {name}, an unmarked patch of {size}")
        return
    # A drawer ("..._region") and the top of its cabinet ("..._side") are not alike.
    alike = {
        other: DIRECTIONS.intersection(other.removeprefix(region.owner).split("_"))
        for other, each in problem.regions.items()
        if each.owner == region.owner and other.split("_")[-1] == name.split("_")[-1]
    }
    said = {other for other, directions in alike.items() if directions & words}
    if said and name not in said:
        yield LintFinding(
            "unmentioned", f"the goal needs {name}, and the words fit {_listed(said)}"
        )
    elif not said and len(alike) > 1:
        yield LintFinding("ambiguous", f"the words fit {_listed(set(alike))}")


def _listed(names: set[str] | frozenset[str]) -> str:
    return ", ".join(sorted(names))
