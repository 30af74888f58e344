"""A sentence with the goal that it means, and the check that it can follow a task's own."""

from dataclasses import dataclass, field

from galahad.errors import InputError
from galahad.tasks.catalog import Task
from galahad.tasks.goal_checks import OPPOSITES, check_goal
from galahad.tasks.goals import Goal, Predicate, format_goal

TABLE_CENTRE_X = {"libero_study_tabletop_manipulation": -0.2}
"""In metres, for the arena whose table isn't centred on the origin."""


class Unfit(InputError):
    """A source of second instructions has none for this task. The message is the reason."""


@dataclass(frozen=True)
class Instruction:
    """A sentence, with the goal that it means."""

    sentence: str
    goal: Goal
    change: str | None = None
    """What differs from the task: object, destination, twin or task. None for a user's sentence."""
    tags: dict[str, str] = field(default_factory=dict, hash=False)
    """The other columns of its row in a switch file."""


def check_switch(
    task: Task, goal: Goal, trial: int, after: Goal | None = None, may_narrow: bool = False
) -> None:
    """Refuse a goal that can't hold, or that a policy could reach without heeding the switch.

    `after` is the goal in force before the switch, where that isn't the task's own. A part of it
    can be scored if the rest is about other objects: a trace shows whether those were picked up.
    """
    try:
        check_goal(task.problem, goal)
    except InputError as error:
        raise Unfit(str(error)) from error
    before = set(after or task.goal)
    others = task.problem.objects.keys() - {each[1] for each in goal}
    rest = {each[1] for each in before - set(goal)}
    if set(goal) <= before and not (may_narrow and rest and rest <= others):
        whose = "the switch before" if after else task.name
        raise Unfit(
            f"The switch asks for {format_goal(goal)}, which is already the goal of {whose}, or "
            "part of it. Choose another, or use swap=placebo."
        )
    if holds_at_start(task, goal, trial):
        raise Unfit(f"{format_goal(goal)} holds at the start of {task.name}.")


class Reworder:
    """The base of probes and revisions. It may change a sentence, and never its goal."""

    def reword(self, instruction: str, task: Task, seed: int) -> str:
        """The sentence to send in place of `instruction`. `seed` follows from the scene alone."""
        return instruction


def holds_at_start(task: Task, goal: Goal, trial: int) -> bool:
    """Whether `goal` holds in an init state, judged from the task's files alone."""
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
