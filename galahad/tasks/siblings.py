"""The other tasks of a task's scene, and which goals a suite's models are trained on."""

import functools

from galahad.errors import InputError
from galahad.tasks.catalog import InstalledSuite, Suite, Task, find_task
from galahad.tasks.goals import Goal
from galahad.tasks.instruction import Unfit
from galahad.tasks.places import lookalikes


def sibling_suites(task: Task) -> list[Suite]:
    """The suites to look for siblings in: its own, and for libero_10 also libero_90."""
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
    """Whether `other`'s sentence and goal mean the same in the scene of `task`."""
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


def training_suite(task: Task) -> Suite:
    """The suite that a model of this task is trained on. For a `_task` suite, its base."""
    if task.perturbed and task.suite.endswith("_task"):
        return InstalledSuite(task.suite.removesuffix("_task"))
    return task.home


@functools.lru_cache(maxsize=4096)
def trained_task(task: Task, goal: Goal) -> Task | None:
    """The task of the training suite whose sentence means `goal` in the scene of `task`."""
    for other in _tasks_of(training_suite(task)):
        if set(other.goal) == set(goal):
            is_plain = not (_has_twins(task, goal) or _has_twins(other, goal))
            if is_plain or shares_scene(task, other):
                return other
        elif _asks_for_twin(task, goal, other):
            return other
    return None


@functools.lru_cache(maxsize=32)
def _tasks_of(suite: Suite) -> list[Task]:
    return suite.runnable()


def _has_twins(task: Task, goal: Goal) -> bool:
    problem = task.problem
    named = {problem.owner(name) for _, *names in goal for name in names}
    return any(lookalikes(problem, name) for name in named if name in problem.objects)


def _asks_for_twin(task: Task, goal: Goal, other: Task) -> bool:
    """Whether `goal` is `other`'s, about a twin that stands where `other` has its target."""
    mine, theirs = task.problem, other.problem
    twin, target = mine.subject(goal), theirs.subject(other.goal)
    if twin is None or target is None or twin == target or mine.objects != theirs.objects:
        return False
    renamed = {tuple(twin if word == target else word for word in each) for each in other.goal}
    if mine.objects[twin] != mine.objects[target] or renamed != set(goal):
        return False

    def supports(start: Goal) -> dict[str, str]:
        return {each[1]: each[2] for each in start if len(each) == 3}

    here, there = supports(mine.init), supports(theirs.init)
    landmarks = (mine.objects | mine.fixtures).keys() - {twin, target}
    same_landmarks = all(here.get(name) == there.get(name) for name in landmarks)
    return same_landmarks and twin in here and here[twin] == there.get(target)
