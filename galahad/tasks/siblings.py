"""The other tasks that are set in a task's scene."""

import functools

from galahad.errors import InputError
from galahad.tasks.catalog import InstalledSuite, Suite, Task, find_task
from galahad.tasks.instruction import Unfit


def sibling_suites(task: Task) -> list[Suite]:
    """The task's own suite first. libero_10 was cut from the same scenes as libero_90."""
    is_cut = task.source is None and task.suite.startswith("libero_10")
    return [task.home, InstalledSuite("libero_90")] if is_cut else [task.home]


@functools.lru_cache(maxsize=256)
def siblings(task: Task, suite: Suite) -> tuple[Task, ...]:
    """The tasks of `suite` that share the scene of `task`, and ask for something else."""
    return tuple(
        suite.load(other.name)
        for other in suite.runnable()
        if not set(other.goal) <= set(task.goal) and shares_scene(task, other)
    )


@functools.lru_cache(maxsize=1024)
def find_sibling(task: Task, part: str) -> Task:
    """The task whose name contains `part`, which may be `task` itself."""
    own, *further = sibling_suites(task)
    try:
        other = find_task(own, part)
    except InputError:
        found = [each for suite in further for each in siblings(task, suite) if part in each.name]
        if len(found) != 1:
            raise
        return found[0]
    if not shares_scene(task, other):
        names = [each.name for suite in (own, *further) for each in siblings(task, suite)]
        raise Unfit(
            f"{other.name} is set in another scene than {task.name}. "
            f"Tasks that share it: {', '.join(names) or 'none'}."
        )
    return other


def shares_scene(task: Task, other: Task) -> bool:
    mine, theirs = task.problem, other.problem
    in_goal = [name for _, *names in other.goal for name in names if name in theirs.regions]
    kinds = list(theirs.objects.values())
    if task.source and len(set(kinds)) < len(kinds):  # Its words may say where a twin stands.
        in_goal += [each[-1] for each in theirs.init if each[-1] in theirs.regions]
    return (
        (mine.arena, mine.objects, mine.fixtures) == (theirs.arena, theirs.objects, theirs.fixtures)
        and set(mine.init) == set(theirs.init)
        and all(mine.regions.get(name) == theirs.regions[name] for name in in_goal)
    )
