"""What a BDDL file declares. LIBERO's own reader lower-cases the sentence and imports robosuite."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bddl.parsing import scan_tokens

from galahad.errors import InputError, unknown
from galahad.tasks.goals import Goal, format_goal

PREDICATE_ARITY = {"in": 2, "on": 2, "up": 1, "open": 1, "close": 1, "turnon": 1, "turnoff": 1}


@dataclass(frozen=True)
class Region:
    owner: str
    """The object or fixture that it is attached to."""
    ranges: str
    """Its rectangles on a table or floor, as written; empty for a site of its owner's model."""


@dataclass(frozen=True)
class Problem:
    arena: str
    sentence: str
    objects: dict[str, str]
    """Movable objects: name to category, in the order of their joints in a state."""
    fixtures: dict[str, str]
    """Things that can't be picked up, the table or floor included: name to category."""
    regions: dict[str, Region]
    init: Goal
    goal: Goal

    def owner(self, name: str) -> str:
        """The object or fixture that a predicate's argument is, or is a region of."""
        return self.regions[name].owner if name in self.regions else name

    def subject(self, goal: Goal) -> str | None:
        """The goal's one movable subject; None if it has none or several."""
        subjects = {predicate[1] for predicate in goal if predicate[1] in self.objects}
        return subjects.pop() if len(subjects) == 1 else None

    def check_goal(self, goal: Goal) -> None:
        """Refuse a goal that LIBERO could not evaluate in this scene."""
        names = [*self.objects, *self.fixtures, *self.regions]
        for predicate in goal:
            name, *arguments = predicate
            written = format_goal((predicate,))
            if name not in PREDICATE_ARITY:
                raise unknown("predicate", name, PREDICATE_ARITY)
            if len(arguments) != PREDICATE_ARITY[name]:
                raise InputError(f"{written}: '{name}' takes {PREDICATE_ARITY[name]} argument(s).")
            for argument in arguments:
                if argument not in names:
                    raise unknown("object or region", argument, names)
                if argument in self.fixtures and not argument[-1].isdigit():  # A table or floor.
                    raise unknown(f"region in {written}", argument, self.regions)
            if name != "up" and len(arguments) == 1 and self.owner(arguments[0]) in self.objects:
                raise InputError(f"{written}: only a fixture, or a part of one, has such a state.")
            if len(arguments) == 2 and arguments[0] not in self.objects:
                raise unknown(f"movable object in {written}", arguments[0], self.objects)
            # LIBERO would raise on this only once the two objects touch, late in an episode.
            if name == "in" and arguments[1] not in self.regions:
                raise unknown(f"region in {written}", arguments[1], self.regions)


def read_problem(path: Path) -> Problem:
    text = path.read_text(encoding="utf-8")
    sections = {section[0]: section[1:] for section in scan_tokens(string=text)[1:]}
    sentence = re.findall(r"\(:language\s([^)]*)\)", text)[0]
    goal = sections[":goal"][0]
    return Problem(
        arena=sections["problem"][0],
        sentence=" ".join(sentence.split()),
        objects=_typed_names(sections[":objects"]),
        fixtures=_typed_names(sections[":fixtures"]),
        regions=_regions(sections[":regions"]),
        init=tuple(map(tuple, sections[":init"])),
        goal=tuple(map(tuple, goal[1:] if goal[0] == "and" else [goal])),
    )


def _typed_names(tokens: list[str]) -> dict[str, str]:
    """Read `a b - kind c - other`. As in LIBERO, a kind given twice keeps its last names."""
    groups = re.findall(r"(.+?) - (\S+)", " ".join(tokens))
    by_category = {category: names.split() for names, category in groups}
    return {name: category for category, names in by_category.items() for name in names}


def _regions(declarations: list[Any]) -> dict[str, Region]:
    regions = {}
    for name, *attributes in declarations:
        values = {attribute[0]: attribute[1] for attribute in attributes}
        owner = values[":target"]
        regions[f"{owner}_{name}"] = Region(owner, str(values.get(":ranges", "")))
    return regions
