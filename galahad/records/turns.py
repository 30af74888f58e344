"""How the goals of an episode's turns are written, and how they stand to each other."""

from galahad.tasks.goals import Goal, format_goal

STOP: Goal = (("stop", "robot"),)
WIDE_ON = "on_within"
COMMANDS = ("stop", "put_back")
"""Written as goals, but judged from the whole trace: LIBERO has no predicate for them."""


def put_back(name: str) -> Goal:
    return (("put_back", name),)


def command_of(goal: Goal | None) -> str | None:
    return goal[0][0] if goal and goal[0][0] in COMMANDS else None


def goal_words(goal: Goal) -> str:
    """For people to read: a command in words, and any other goal as its predicates."""
    if command_of(goal) == "put_back":
        return f"put {goal[0][1]} back"
    return command_of(goal) or format_goal(goal)


def contains(goal: Goal, part: Goal) -> bool:
    """Whether `part` may hold on the way to `goal`, as a drawer is opened to put a thing in."""
    opened = {("open", predicate[2]) for predicate in goal if predicate[0] == "in"}
    return set(part) <= set(goal) | opened


def widened(goal: Goal, radius: float) -> Goal:
    """The goal with one object `on` another accepted up to `radius` metres off its centre."""
    return tuple((WIDE_ON, *each[1:], repr(radius)) if each[0] == "on" else each for each in goal)
