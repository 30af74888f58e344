"""A sentence with the goal that it means, and the check that it can follow a task's own."""

from dataclasses import dataclass, field

from galahad.errors import InputError
from galahad.tasks.catalog import Task
from galahad.tasks.goals import Goal, format_goal
from galahad.tasks.start import holds_at_start


class Unfit(InputError):
    """A source of second instructions has none for this task. The message is the reason."""


@dataclass(frozen=True)
class Instruction:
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
        task.problem.check_goal(goal)
    except InputError as error:
        raise Unfit(str(error)) from error
    before = set(after or task.goal)
    others = task.problem.objects.keys() - {each[1] for each in goal}
    rest = {each[1] for each in before - set(goal)}
    if set(goal) <= before and not (may_narrow and rest and rest <= others):
        whose = "the turn before" if after else task.name
        raise Unfit(
            f"The swap asks for {format_goal(goal)}, which is already the goal of {whose}, or "
            "part of it. Choose another, or use swap=placebo."
        )
    if holds_at_start(task, goal, trial):
        raise Unfit(f"{format_goal(goal)} holds at the start of {task.name}.")
