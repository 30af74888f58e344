"""Which new instructions ask for a task that a suite's models are trained on."""

import functools

from galahad.tasks.catalog import InstalledSuite, Suite, Task
from galahad.tasks.goals import Goal
from galahad.tasks.places import lookalikes
from galahad.tasks.siblings import shares_scene


def training_suite(task: Task) -> Suite:
    """LIBERO-PRO's `_task` suites have new goals, so their models know those of the base suite."""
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
    """As in libero_spatial, where the other bowl stands where another task has its target."""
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
