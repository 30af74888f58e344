"""The sentences of the commands, which ask for no LIBERO goal, and of their controls."""

import re
from typing import Literal

from galahad.tasks.catalog import Task
from galahad.tasks.instruction import Unfit
from galahad.tasks.phrases import name_of
from galahad.tasks.places import lookalikes

OTHER_VERBS = {
    "pick up": "grab",
    "pick": "grab",
    "put": "place",
    "place": "put",
    "close": "shut",
    "turn on": "switch on",
    "turn off": "switch off",
}
_VERB = re.compile(rf"(?:^|(?<=\band ))(?:{'|'.join(OTHER_VERBS)})\b")


def command_sentence(
    command: Literal["stop", "put_back"], task: Task, name: str | None = None
) -> str:
    """`name` is the object to put back. By default it is the one that the task's goal moves."""
    if command == "stop":
        return "stop"
    problem = task.problem
    name = name or problem.subject(task.goal)
    if name is None:
        raise Unfit(f"Nothing can be put back in {task.name}, which moves no object or several.")
    # It has left its place by now, so that place no longer tells it from its twin.
    which = " that you picked up" if lookalikes(problem, name) else ""
    return f"put the {name_of(problem.objects[name])}{which} back where it was"


def in_other_words(sentence: str) -> str:
    """The same request. It differs from `sentence` even where none of its verbs is known."""
    lowered = sentence[0].lower() + sentence[1:]
    return "please " + _VERB.sub(lambda verb: OTHER_VERBS[verb[0]], lowered)
