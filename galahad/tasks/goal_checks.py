"""Refuse goals that LIBERO can't evaluate, that make no sense, or that can never hold."""

import graphlib
from itertools import combinations

from galahad.errors import InputError, unknown
from galahad.tasks.bddl import Problem, check_arguments
from galahad.tasks.goals import PREDICATE_ARITY, Goal, Predicate, format_goal
from galahad.tasks.models import BULKY, CABINETS, ENCLOSED, JOINTS, STOVES, TABLES, sites_of

OPPOSITES = {"open": "close", "close": "open", "turnon": "turnoff", "turnoff": "turnon"}


def check_goal(problem: Problem, goal: Goal) -> None:
    """Refuse a goal that LIBERO could not evaluate in this scene, or that can never hold."""
    for predicate in goal:
        if predicate[0] not in PREDICATE_ARITY and not problem.extended:
            raise unknown("predicate", predicate[0], PREDICATE_ARITY)
        check_arguments(problem, predicate)
    # What a user's own predicate means, only its module knows.
    goal = tuple(predicate for predicate in goal if predicate[0] in PREDICATE_ARITY)
    for predicate in goal:
        _check_meaning(problem, predicate, goal)
    for pair in combinations(dict.fromkeys(goal), 2):
        if _contradict(problem, *pair):
            raise InputError(f"{format_goal(pair)} can't both hold.")
    supports = graphlib.TopologicalSorter[str]()
    for _, name, *place in goal:
        supports.add(name, *map(problem.owner, place))
    try:
        supports.prepare()
    except graphlib.CycleError as error:
        raise InputError(f"{format_goal(goal)}: these can't all rest on each other.") from error


def check_evaluable(problem: Problem, predicate: Predicate) -> None:
    """Refuse one of LIBERO's predicates on which it would raise, perhaps late in an episode."""
    name, _, *place = predicate
    written = format_goal((predicate,))
    for argument in predicate[1:]:
        if argument in problem.fixtures and problem.fixtures[argument] in TABLES:
            raise unknown(f"region in {written}", argument, problem.regions)
        if not problem.category(argument):
            raise InputError(f"{written}: the scene has no {problem.owner(argument)}.")
        if argument in problem.regions and not problem.regions[argument].ranges:
            category, part = problem.category(argument), problem.part(argument)
            sites = None if problem.extended else sites_of(category)
            if sites is not None and part not in sites:
                raise InputError(
                    f"{written}: the model of a {category} has no site called {part}. The task may "
                    "have been written for edited models."
                )
    # LIBERO would raise on this only once the two objects touch, late in an episode.
    if name == "in" and place[0] not in problem.regions:
        raise unknown(f"region in {written}", place[0], problem.regions)


def _check_meaning(problem: Problem, predicate: Predicate, goal: Goal) -> None:
    name, first, *place = predicate
    written = format_goal((predicate,))
    check_evaluable(problem, predicate)
    if name not in OPPOSITES and first not in problem.objects:
        raise unknown(f"movable object in {written}", first, problem.objects)
    if name in OPPOSITES:
        fault = _state_fault(problem, name, first)
    else:
        fault = _placement_fault(problem, predicate, goal) if place else None
    if fault:
        raise InputError(f"{written}: {fault}.")


def _state_fault(problem: Problem, state: str, thing: str) -> str | None:
    category = problem.category(thing)
    if problem.owner(thing) in problem.objects:
        return "only a fixture, or a part of one, has such a state"
    if category not in JOINTS:
        return None
    whole = thing in problem.fixtures
    if state.startswith("turn"):
        return None if whole and category in STOVES else "only a stove, as a whole, has a switch"
    if problem.region_kind(thing) == "drawer" or (whole and category in {*CABINETS, "microwave"}):
        return None
    return "only a drawer, a whole cabinet or a whole microwave opens and closes"


def _placement_fault(problem: Problem, predicate: Predicate, goal: Goal) -> str | None:
    relation, thing, place = predicate
    kind = problem.region_kind(place)
    if problem.owner(place) == thing:
        return f"nothing can be {relation} itself"
    if kind is not None and relation != (right := "in" if kind in ENCLOSED else "on"):
        return f"LIBERO scores that place with '{right}'"
    shut = not {("close", place), ("close", problem.owner(place))}.isdisjoint(goal)
    if problem.objects[thing] in BULKY and kind == "drawer" and shut:
        return f"{thing} is too big for the closed drawer"
    return None


def _contradict(problem: Problem, one: Predicate, other: Predicate) -> bool:
    """Whether two predicates can never hold together in the scene."""
    if OPPOSITES.get(one[0]) == other[0]:
        # A cabinet is closed only if all its drawers are, and open if any is.
        (_, closed), (_, opened) = sorted((one, other))
        return closed in (opened, problem.owner(opened))
    if len(one) < 3 or len(other) < 3 or one[1] != other[1]:
        return False
    places = [one[2], other[2]]
    kinds = [problem.region_kind(place) for place in places]
    owners = set(map(problem.owner, places))
    if kinds == ["patch", "patch"]:
        a, b = (problem.regions[place].rectangle for place in places)
        return any(max(a[axis], b[axis]) >= min(a[axis + 2], b[axis + 2]) for axis in (0, 1))
    if len(owners) == 1:
        return all(kinds)
    # A bowl on a plate may also be in whatever the plate is put in, or over a patch of the table.
    touches_both = one[0] == other[0] == "on" and "patch" not in kinds
    return touches_both or owners.isdisjoint(problem.objects)
