"""Goals, written as LIBERO writes them."""

Predicate = tuple[str, ...]
"""A lower-case name and its arguments, such as ("in", "milk_1", "basket_1_contain_region")."""

Goal = tuple[Predicate, ...]
"""Holds when all of its predicates do."""


def format_goal(goal: Goal) -> str:
    return " and ".join(f"{name}({', '.join(arguments)})" for name, *arguments in goal)
