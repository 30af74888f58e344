"""Goals as LIBERO writes them, the commands that are written alike, and how two goals relate."""

import re
from collections.abc import Collection

from galahad.errors import InputError, unknown

Predicate = tuple[str, ...]
"""A lower-case name and its arguments, such as ("in", "milk_1", "basket_1_contain_region")."""

Goal = tuple[Predicate, ...]
"""Holds when all of its predicates do."""

PREDICATE_ARITY = {"in": 2, "on": 2, "up": 1, "open": 1, "close": 1, "turnon": 1, "turnoff": 1}

FIXTURE_STATES = ("open", "close", "turnon", "turnoff")

STOP: Goal = (("stop", "robot"),)
WIDE_ON = "on_within"
COMMANDS = ("stop", "put_back")
"""Written as goals, but judged from the whole trace: LIBERO has no predicate for them."""


def format_goal(goal: Goal) -> str:
    return " and ".join(f"{name}({', '.join(arguments)})" for name, *arguments in goal)


def parse_goal(text: str, own: Collection[str] = ()) -> Goal:
    """Read a goal as `format_goal`, a BDDL file or the command line writes it.

    `own` names the predicates that it may have besides LIBERO's.
    """
    predicates: list[list[str]] = []
    for word in re.findall(r"""[^\s,;&()\[\]'"]+""", text.lower()):
        if word in PREDICATE_ARITY or word in own:
            predicates.append([word])
        elif word != "and":
            if not predicates:
                raise unknown("predicate", word, PREDICATE_ARITY)
            predicates[-1].append(word)
    if not predicates:
        raise InputError("The goal is empty. Write it as in(milk_1, basket_1_contain_region).")
    return tuple(map(tuple, predicates))


def put_back(name: str) -> Goal:
    return (("put_back", name),)


def command_of(goal: Goal | None) -> str | None:
    """The command that a goal stands for, "stop" or "put_back". None for any other goal."""
    return goal[0][0] if goal and goal[0][0] in COMMANDS else None


def moves_of(goal: Goal) -> Goal:
    """Its predicates that ask for an object to be moved, not for a state of a fixture."""
    return tuple(each for each in goal if each[0] not in FIXTURE_STATES)


def goal_words(goal: Goal) -> str:
    """For people to read: a command in words, and any other goal as its predicates."""
    if command_of(goal) == "put_back":
        return f"put {goal[0][1]} back"
    return command_of(goal) or format_goal(goal)


def contains(goal: Goal, part: Goal) -> bool:
    """Whether `part` may hold on the way to `goal`, as a drawer is opened to put a thing in."""
    opened = {("open", predicate[2]) for predicate in goal if predicate[0] == "in"}
    return set(part) <= set(goal) | opened


def passes_through(goal: Goal, other: Goal) -> bool:
    """Whether work on `goal` alone may bring `other` about.

    Beyond what `contains` knows, a thing that is moved is lifted, goes wherever its support goes,
    and is at the whole fixture if it is at a region of it.
    """
    placings = [each for each in goal if each[0] in ("in", "on")]

    def places_of(thing: str) -> list[str]:
        direct = [place for _, name, place in placings if name == thing]
        supports = {name for _, name, _ in placings if any(_is_of(p, name) for p in direct)}
        return [*direct, *(place for name in supports - {thing} for place in places_of(name))]

    def may_hold(name: str, thing: str, *place: str) -> bool:
        if place:
            return any(_is_of(each, place[0]) for each in places_of(thing))
        if name == "up":
            return bool(places_of(thing))
        parts = [each[1] for each in goal if each[0] == name]
        parts += [each[2] for each in placings if (name, each[0]) == ("open", "in")]
        return any(_is_of(part, thing) for part in parts)

    return all(each in goal or (each[0] in PREDICATE_ARITY and may_hold(*each)) for each in other)


def _is_of(part: str, whole: str) -> bool:
    """LIBERO names a region after its object or fixture."""
    return f"{part}_".startswith(f"{whole}_")


def narrows(goal: Goal, to: Goal) -> bool:
    """Whether `to` asks for only a part of `goal`, so that the rest must be left undone."""
    return contains(goal, to) and not contains(to, goal)


def widened(goal: Goal, radius: float) -> Goal:
    """The goal with one object `on` another accepted up to `radius` metres off its centre."""
    return tuple((WIDE_ON, *each[1:], repr(radius)) if each[0] == "on" else each for each in goal)
