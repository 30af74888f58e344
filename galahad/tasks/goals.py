"""Goals, written as LIBERO writes them."""

import re
from collections.abc import Collection

from galahad.errors import InputError, unknown

Predicate = tuple[str, ...]
"""A lower-case name and its arguments, such as ("in", "milk_1", "basket_1_contain_region")."""

Goal = tuple[Predicate, ...]
"""Holds when all of its predicates do."""

PREDICATE_ARITY = {"in": 2, "on": 2, "up": 1, "open": 1, "close": 1, "turnon": 1, "turnoff": 1}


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
