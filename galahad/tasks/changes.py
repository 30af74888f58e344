"""Make a new instruction from a task's own: for another object or place, or as a command.

A sentence is the task's own with another object in it, or has one of these forms:

    pick up the THING WHERE and place it PLACE
    put the THING PLACE
    stop
    put the THING [that you picked up] back where it was

WHERE tells an object from its twin, and is true in every initial state of the task.
"""

import re
from typing import Literal

from galahad.errors import unknown
from galahad.tasks.catalog import Task
from galahad.tasks.goals import Goal
from galahad.tasks.instruction import Instruction, Unfit
from galahad.tasks.phrases import find_name, name_of, phrase_of
from galahad.tasks.places import (
    WIDER_THAN_A_BOWL,
    Destination,
    free_places,
    lookalikes,
    too_big,
    whereabouts,
)

NAMED_BY_CATEGORY = {
    "akita_black_bowl",
    "cookies",
    "glazed_rim_porcelain_ramekin",
    "red_coffee_mug",
}
"""Decoys that have a shorter name. Episode ids hash the sentence, so these keep their long one."""
MISWORDED = {
    "stack the black bowl in the middle on the black bowl at the front": (
        "stack the black bowl in the middle on the black bowl at the back"
    ),
    "place it to the right compartment of the caddy": "place it to the right of the caddy",
}
"""Words in LIBERO's BDDL files that name another place than their goal does."""

_NO_ADJECTIVE = r"(?:the|and|or|then|of|on|in|to|from|with|up|put|place|pick)\b"
_ADJECTIVES = re.compile(rf"(?<=\bthe )(?:(?!{_NO_ADJECTIVE})[\w-]+ ){{1,3}}$", re.I)
_UP_TO_PLACING = re.compile(r".*?(?=,? and (place|put|set)\b(?! the\b))", re.I)
_PACKAGING = re.compile(r"( (box|can|carton|bottle)\b)?", re.I)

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


def mended(sentence: str) -> str:
    """The sentence, corrected where a BDDL file names another place than its goal."""
    for wrong, right in MISWORDED.items():
        sentence = sentence.replace(wrong, right)
    return sentence


def moved_object(task: Task, sentence: str) -> str:
    """The object that a change is about: the goal's one subject, or the first that is named."""
    problem = task.problem
    subjects = [each[1] for each in task.goal if each[1] in problem.objects]
    if not subjects:
        raise Unfit(f"The goal of {task.name} moves no object.")

    def position(name: str) -> int:
        mention = find_name(sentence, problem.objects[name])
        return mention.start() if mention else -1  # Chosen, and then refused as unclear.

    return min(subjects, key=position)


def other_objects(task: Task) -> list[str]:
    """Movable objects that the goal doesn't name, and that are the only one of their category."""
    kinds = list(task.problem.objects.values())
    return [name for name in _outside_goal(task) if kinds.count(task.problem.objects[name]) == 1]


def twins(task: Task, sentence: str) -> list[str]:
    """The objects of the moved one's category that the goal doesn't name."""
    objects = task.problem.objects
    category = objects[moved_object(task, sentence)]
    return [name for name in _outside_goal(task) if objects[name] == category]


def with_object(task: Task, sentence: str, decoy: str) -> Instruction:
    """The task's own sentence and goal, with `decoy` for the moved object."""
    problem = task.problem
    if decoy not in problem.objects:
        raise Unfit(str(unknown(f"object in {task.name}", decoy, problem.objects)))
    subject, category = moved_object(task, sentence), problem.objects[decoy]
    refusal = f"{decoy} can't be the new object in {task.name}"
    if decoy not in other_objects(task) or lookalikes(problem, decoy):
        raise Unfit(
            f"{refusal}: the goal already names it, or its name fits two objects. "
            f"Possible objects: {', '.join(other_objects(task)) or 'none'}."
        )
    before, _, after = _split(task, mended(sentence), subject)
    if find_name(before + after, category):
        raise Unfit(f"{refusal}: {sentence!r} already uses it to say where.")
    if any(too_big(problem, category, each[-1]) for each in task.goal if each[1] == subject):
        raise Unfit(f"{refusal}: it is too big for that compartment.")
    if category in WIDER_THAN_A_BOWL:
        after = re.sub(r"\b(in|into|inside)(?= the (\w+ )?bowl\b)", "on", after)
    words = phrase_of(category) if category in NAMED_BY_CATEGORY else name_of(category)
    return Instruction(before + words + after, _goal_with(task, subject, decoy), "object")


def with_twin(task: Task, sentence: str, twin: str) -> Instruction:
    """The task's own sentence and goal, for a like object that is named by where it stands."""
    subject = moved_object(task, sentence)
    before, old, after = _split(task, mended(sentence), subject)
    where = whereabouts(task, twin)
    if where is None or not _UP_TO_PLACING.match(after):
        raise Unfit(f"No words single out {twin} among its like in {task.name}.")
    noun = find_name(f"the {old}", task.problem.objects[twin])
    words = noun[0] if noun else name_of(task.problem.objects[twin])
    if where.casefold() in old.casefold():
        raise Unfit(f"{sentence!r} already fits {twin}, although its goal is about {subject}.")
    return Instruction(f"{before}{words} {where}{after}", _goal_with(task, subject, twin), "twin")


def other_places(task: Task, sentence: str) -> list[Destination]:
    """Where else the moved object could go."""
    named = {name for predicate in task.goal for name in predicate[1:]}
    places = free_places(task.problem, moved_object(task, sentence))
    return [place for place in places if place.name not in named]


def with_destination(task: Task, sentence: str, place: Destination) -> Instruction:
    """Put the moved object in another place. Whatever else the task asked for is dropped."""
    subject = moved_object(task, sentence)
    before, words, after = _split(task, sentence, subject)
    if placing := re.match(r",? and (place|put|set)\b(?! the\b)", after, re.I):
        new = f"{before}{words}{placing[0]} it {place.words}"
    else:
        new = f"{'Put' if sentence[0].isupper() else 'put'} the {words} {place.words}"
    return Instruction(new, ((place.relation, subject, place.name),), "destination")


def _outside_goal(task: Task) -> list[str]:
    in_goal = {task.problem.owner(name) for _, *names in task.goal for name in names}
    return [name for name in task.problem.objects if name not in in_goal]


def _goal_with(task: Task, old: str, new: str) -> Goal:
    return tuple(tuple(new if word == old else word for word in each) for each in task.goal)


def _split(task: Task, sentence: str, subject: str) -> tuple[str, str, str]:
    """The words before the subject, all that name it and say which is meant, and those after."""
    category = task.problem.objects[subject]
    if mention := find_name(sentence, category):
        adjectives = _ADJECTIVES.search(sentence[: mention.start()])
        start = adjectives.start() if adjectives else mention.start()
        rest = sentence[mention.end() :]
        ending = _UP_TO_PLACING.match(rest)
        if ending is None and list(task.problem.objects.values()).count(category) == 1:
            ending = _PACKAGING.match(rest)
        if ending and not find_name(after := rest[ending.end() :], category):
            return sentence[:start], sentence[start : mention.end() + ending.end()], after
    raise Unfit(
        f"{sentence!r} can't be changed: it isn't clear which words name the {name_of(category)}."
    )


def command_sentence(
    command: Literal["stop", "put_back"], task: Task, name: str | None = None
) -> str:
    """The words for a command. `name` is the object to put back, by default the goal's."""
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
    """The same request in other words, which differ even if none of its verbs is known."""
    lowered = sentence[0].lower() + sentence[1:]
    return "please " + _VERB.sub(lambda verb: OTHER_VERBS[verb[0]], lowered)
