"""Words for where a thing stands, and for where it could be put."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from galahad.tasks.bddl import Problem
from galahad.tasks.catalog import Task
from galahad.tasks.init_states import pose_columns
from galahad.tasks.models import BULKY, CABINETS, ENCLOSED
from galahad.tasks.phrases import name_of

NEXT_TO_METRES = 0.17
"""Between centres. LIBERO's own bowls "next to" a thing stand up to about this far from it."""
CLEARLY_FARTHER = 1.4
"""The ratio of two distances from a landmark at which it tells two like objects apart."""
SMALL_BOXES = {"butter", "chocolate_pudding", "cream_cheese"}
WIDER_THAN_A_BOWL = {"plate", "yellow_plate", "chefmate_8_frypan"}


@dataclass(frozen=True)
class Destination:
    """A place where an object could be put."""

    relation: str
    name: str
    """The object or region, as a goal names it."""
    words: str
    """Such as "on top of the cabinet"."""


def lookalikes(problem: Problem, name: str) -> list[str]:
    """The other bodies that the words for this one fit too."""
    bodies = problem.objects | problem.fixtures
    words = set(name_of(bodies[name]).split())
    # LIBERO's own sentences say "the white mug" beside the yellow and white one.
    apart = {"white_yellow_mug"} if bodies[name] == "porcelain_mug" else set()
    return [
        other
        for other, category in bodies.items()
        if other != name and category not in apart and words <= set(name_of(category).split())
    ]


def too_big(problem: Problem, category: str, place: str) -> bool:
    """Whether a category doesn't fit in `place`. LIBERO would count a mug that sits on a slot."""
    return category in BULKY and problem.region_kind(place) == "slot"


def whereabouts(task: Task, name: str) -> str | None:
    """Words that single an object out among its like, in every init state. None if there are none.

    They never say left or front, which depend on who is looking.
    """
    problem, others = task.problem, lookalikes(task.problem, name)
    supports = {each[1]: each[2] for each in problem.init if len(each) == 3}
    support = supports.get(name)
    if support is not None and problem.region_kind(support) != "patch":
        shared = support in map(supports.get, others)
        return None if shared else _standing_words(problem, support)

    def distances(one: str, other: str) -> np.ndarray:
        xy = [task.init_states[:, pose_columns(problem, each)][:, :2] for each in (one, other)]
        return np.linalg.norm(xy[0] - xy[1], axis=1)

    landmarks = [each for each in problem.objects if each != name and not lookalikes(problem, each)]
    landmarks.sort(key=lambda landmark: distances(name, landmark).mean())
    for landmark in landmarks:
        own = distances(name, landmark)
        alone = all((distances(each, landmark) > CLEARLY_FARTHER * own).all() for each in others)
        if alone and own.max() < NEXT_TO_METRES:
            return f"next to the {name_of(problem.objects[landmark])}"
    for landmark in landmarks:
        own = distances(name, landmark)
        if all((own > CLEARLY_FARTHER * distances(each, landmark)).all() for each in others):
            return f"farthest from the {name_of(problem.objects[landmark])}"
    return None


def free_places(problem: Problem, name: str) -> Iterator[Destination]:
    """Where an object could be put: places that are open, empty, and have a name of their own."""
    taken = {each[2] for each in problem.init if len(each) == 3}
    for place in [*problem.objects, *problem.regions]:
        owner = problem.owner(place)
        if owner == name or place in taken or not problem.category(place):
            continue
        words = _placing_words(problem, place, problem.objects[name])
        if words is not None and not lookalikes(problem, owner):
            yield Destination(
                "in" if problem.region_kind(place) in ENCLOSED else "on", place, words
            )


def _standing_words(problem: Problem, support: str) -> str | None:
    if lookalikes(problem, problem.owner(support)):
        return None
    whole, kind = name_of(problem.category(support)), problem.region_kind(support)
    if kind == "drawer":
        return f"in the {_level(problem, support)} drawer of the {whole}"
    if support in problem.objects or kind in ("top", "burner", "rack"):
        return f"on the {whole}"
    return f"in the {whole}" if problem.part(support) == "contain_region" else None


def _placing_words(problem: Problem, place: str, carried: str) -> str | None:
    """None where LIBERO's scenes give no reason to think that `carried` can be put there."""
    category, kind = problem.category(place), problem.region_kind(place)
    whole = "cabinet" if category in CABINETS else name_of(category)
    is_open = any(("open", each) in problem.init for each in (place, problem.owner(place)))
    if kind == "burner" or (kind == "rack" and carried.endswith("bottle")):
        return f"on the {whole}"
    if kind == "top" and category != "microwave":
        return f"on top of the {whole}"
    if carried == "chefmate_8_frypan":
        return None
    if kind == "drawer" and is_open:
        return f"in the {_level(problem, place)} drawer of the {whole}"
    if category == "desk_caddy" and kind is not None and not too_big(problem, carried, place):
        return f"in the {_level(problem, place)} compartment of the {whole}"
    if kind == "container" and (is_open or category != "microwave"):
        return f"in the {whole}"
    if place in problem.objects:
        holds_a_bowl = category in ("cookies", "glazed_rim_porcelain_ramekin")
        if category.endswith("plate") or (holds_a_bowl and carried.endswith("bowl")):
            return f"on the {whole}"
        if category.endswith("bowl") and carried in SMALL_BOXES:
            return f"in the {whole}"
    return None


def _level(problem: Problem, region: str) -> str:
    return problem.part(region).partition("_")[0]
