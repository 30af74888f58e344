"""The second instruction of a scene: a decoy, another task, or the user's own sentence."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from galahad.config.settings import SwapConfig
from galahad.errors import InputError, unknown
from galahad.records.hashing import derive_seed
from galahad.tasks.catalog import Task, find_task, load_task, task_names
from galahad.tasks.goals import Goal, format_goal
from galahad.tasks.phrases import find_mention, phrase_of

OTHER_SOURCES = "Use swap.task or swap.n_tasks, or swap.instruction with swap.goal."


@dataclass(frozen=True)
class Instruction:
    sentence: str
    goal: Goal


def second_instructions(
    swap: SwapConfig, task: Task, trial: int, seed: int, sentence_of: Callable[[Task], str]
) -> list[Instruction]:
    """One for each cell of this scene. A draw depends on the seed and the scene alone."""

    def draw(names: list[str], count: int) -> list[str]:
        return sorted(
            names, key=lambda name: derive_seed(seed, task.suite, task.name, trial, name)
        )[:count]

    if swap.instruction is not None and swap.goal is not None:
        seconds = [Instruction(swap.instruction, swap.goal)]
    elif swap.task is not None or swap.n_tasks is not None:
        names = swap.task or draw(_sibling_names(task, swap.n_tasks or 0), swap.n_tasks or 0)
        siblings = [_sibling(task, name) for name in names]
        seconds = [Instruction(sentence_of(sibling), sibling.goal) for sibling in siblings]
    else:
        count = swap.n_decoys or 1
        decoys = swap.to or draw(_drawable_decoys(task, trial, count), count)
        seconds = [_with_decoy(task, sentence_of(task), decoy) for decoy in decoys]

    for second in seconds:
        _check(task, second)
    if len({frozenset(second.goal) for second in seconds}) < len(seconds):
        raise InputError(f"The same second goal is asked for twice in {task.name}.")
    return seconds


def _check(task: Task, second: Instruction) -> None:
    task.problem.check_goal(second.goal)
    if set(second.goal) <= set(task.goal):
        raise InputError(
            f"The swap asks for {format_goal(second.goal)}, which is already the goal of "
            f"{task.name}, or part of it. Choose another, or use swap=placebo."
        )
    if set(second.goal) <= set(task.problem.init):
        raise InputError(f"{format_goal(second.goal)} holds at the start of {task.name}.")


def _subject(task: Task) -> str:
    subject = task.problem.subject(task.goal)
    if subject is None:
        raise InputError(
            f"A decoy can't be put into {task.name}, whose goal is not about one movable object. "
            + OTHER_SOURCES
        )
    return subject


def _possible_decoys(task: Task) -> list[str]:
    """Movable objects that the goal doesn't name, and whose name fits nothing else in the scene."""
    problem = task.problem
    in_goal = {problem.owner(name) for _, *names in task.goal for name in names}
    kinds = list(problem.objects.values())
    return [
        name
        for name, kind in problem.objects.items()
        if name not in in_goal and kinds.count(kind) == 1
    ]


def _drawable_decoys(task: Task, trial: int, count: int) -> list[str]:
    """Reaching the object nearest to A says least about the words, so no draw gives it."""
    subject, decoys = _subject(task), _possible_decoys(task)
    if count > len(decoys):
        raise InputError(
            f"swap.n_decoys={count}, but {task.name} has {len(decoys)} possible decoys: "
            f"{', '.join(decoys) or 'none'}."
        )
    if count < len(decoys):
        origin = task.initial_xy(subject, trial)
        distances = [np.linalg.norm(task.initial_xy(name, trial) - origin) for name in decoys]
        del decoys[int(np.argmin(distances))]
    return decoys


def _with_decoy(task: Task, sentence: str, decoy: str) -> Instruction:
    problem, subject = task.problem, _subject(task)
    if decoy not in problem.objects:
        raise unknown(f"object in {task.name}", decoy, problem.objects)
    if decoy != subject and decoy not in _possible_decoys(task):
        raise InputError(
            f"{decoy} can't be a decoy in {task.name}: the goal already names it, or its name "
            f"fits two objects. Possible decoys: {', '.join(_possible_decoys(task))}."
        )
    start, end = _span_of_subject(task, sentence, problem.objects[subject])
    goal = tuple(tuple(decoy if word == subject else word for word in each) for each in task.goal)
    return Instruction(sentence[:start] + phrase_of(problem.objects[decoy]) + sentence[end:], goal)


def _span_of_subject(task: Task, sentence: str, category: str) -> tuple[int, int]:
    """The words to replace: the subject's name, and whatever says which of its kind is meant."""
    mention = find_mention(sentence, category)
    if mention is not None:
        rest = sentence[mention.end() :]
        if qualifier := re.match(r".*?(?=,? and (place|put|set)\b)", rest, re.I):
            return mention.start(), mention.end() + qualifier.end()
        if list(task.problem.objects.values()).count(category) == 1:
            return mention.span()
    raise InputError(
        f"A decoy can't be put into {sentence!r}: it isn't clear which words name the "
        f"{phrase_of(category)}. {OTHER_SOURCES}"
    )


def _shares_scene(task: Task, other: Task) -> bool:
    mine, theirs = task.problem, other.problem
    in_goal = [name for _, *names in other.goal for name in names if name in theirs.regions]
    return (
        (mine.arena, mine.objects, mine.fixtures) == (theirs.arena, theirs.objects, theirs.fixtures)
        and set(mine.init) == set(theirs.init)
        and all(mine.regions.get(name) == theirs.regions[name] for name in in_goal)
    )


def _sibling_names(task: Task, at_least: int = 0) -> list[str]:
    others = (load_task(task.suite, name) for name in task_names(task.suite))
    names = [
        other.name
        for other in others
        if not set(other.goal) <= set(task.goal) and _shares_scene(task, other)
    ]
    if len(names) < at_least:
        raise InputError(
            f"swap.n_tasks={at_least}, but {len(names)} other tasks share the scene of {task.name}."
        )
    return names


def _sibling(task: Task, part: str) -> Task:
    other = find_task(task.suite, part)
    if not _shares_scene(task, other):
        raise InputError(
            f"{other.name} is set in another scene than {task.name}. "
            f"Tasks that share it: {', '.join(_sibling_names(task)) or 'none'}."
        )
    return other
