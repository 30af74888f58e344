"""What holds when a task starts, read from its files."""

from galahad.tasks.catalog import Task
from galahad.tasks.goal_checks import OPPOSITES
from galahad.tasks.goals import Goal, Predicate

TABLE_CENTRE_X = {"libero_study_tabletop_manipulation": -0.2}
"""In metres, for the arena whose table isn't centred on the origin."""


def holds_at_start(task: Task, goal: Goal, trial: int) -> bool:
    return all(_holds(task, predicate, trial) for predicate in goal)


def _holds(task: Task, predicate: Predicate, trial: int) -> bool:
    problem = task.problem
    name, thing, *place = predicate
    if predicate in problem.init:
        return True
    if name in ("close", "turnoff"):  # As every fixture is, unless the file says otherwise.
        return not _holds(task, (OPPOSITES[name], thing), trial)
    if name in ("open", "turnon"):
        changed = {each[1] for each in problem.init if each[0] == name}
        return problem.owner(thing) in changed or thing in map(problem.owner, changed)
    if place and problem.region_kind(place[0]) == "patch":
        x0, y0, x1, y1 = problem.regions[place[0]].rectangle
        x, y = task.initial_xy(thing, trial)
        return bool(x0 < x - TABLE_CENTRE_X.get(problem.arena, 0) < x1 and y0 < y < y1)
    return False
