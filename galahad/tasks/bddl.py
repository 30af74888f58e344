"""What a BDDL file declares. LIBERO's own reader lower-cases the sentence and imports robosuite."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from galahad.errors import InputError, describe, unknown
from galahad.tasks.goals import PREDICATE_ARITY, Goal, Predicate, format_goal
from galahad.tasks.models import TABLES, RegionKind, kind_of_site

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
SECTIONS = ("problem", ":language", ":regions", ":fixtures", ":objects", ":init", ":goal")
CONNECTIVES = ("and", "or", "not", "sequence", "imply", "forall", "exists")
_START = re.compile(r"(\(define \(problem )(\w+)(?=\))")
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
_ANGLE = rf"({_NUMBER}|[-+]?(np\.)?pi)([*/]({_NUMBER}|(np\.)?pi))*"
_NUMERIC_ATTRIBUTES = {
    ":ranges": (rf"\(( ?\(({_NUMBER} ){{3}}{_NUMBER}\))+\)", "((x0 y0 x1 y1))"),
    # LIBERO passes these words to `eval`, so nothing but arithmetic may get through.
    ":yaw_rotation": (rf"\(( ?\({_ANGLE} {_ANGLE}\))+\)", "((least greatest))"),
    ":rgba": (rf"\(({_NUMBER} ){{3}}{_NUMBER}\)", "(red green blue alpha)"),
}


@dataclass(frozen=True)
class Region:
    """A named place of a scene."""

    owner: str
    """The object or fixture that it is attached to."""
    ranges: str
    """Its rectangles on a table or floor, as written; empty for a site of its owner's model."""

    @property
    def rectangle(self) -> tuple[float, ...]:
        """x0, y0, x1, y1 in metres from the table's centre. LIBERO scores only the first one."""
        return tuple(map(float, re.findall(r"'([^']+)'", self.ranges)[:4]))


@dataclass(frozen=True)
class Problem:
    """The content of a BDDL file: a scene, its start, and its goal."""

    arena: str
    sentence: str
    objects: dict[str, str]
    """Movable objects: name to category, in the order of their joints in a state."""
    fixtures: dict[str, str]
    """Things that can't be picked up, the table or floor included: name to category."""
    regions: dict[str, Region]
    init: Goal
    goal: Goal
    extended: bool = False
    """Whether a user's module may have registered categories and predicates for it."""
    ignored: Goal = ()
    """What (:init ...) says of things that the scene lacks. LIBERO passes over it."""

    @property
    def names(self) -> list[str]:
        """All that a predicate may name."""
        return [*self.objects, *self.fixtures, *self.regions]

    def owner(self, name: str) -> str:
        """The object or fixture that a predicate's argument is, or is a region of."""
        return self.regions[name].owner if name in self.regions else name

    def category(self, name: str) -> str:
        """The category of a body, or of a region's owner. Empty if the scene has no such body."""
        owner = self.owner(name)
        return self.objects.get(owner) or self.fixtures.get(owner, "")

    def described(self, name: str) -> str:
        """A name, with its category where it doesn't say that: "milk_1 (category ketchup)"."""
        owner, category = self.owner(name), self.category(name)
        is_plain = category in TABLES or re.fullmatch(rf"{re.escape(category)}(_\d+)?", owner)
        return name if is_plain or not category else f"{name} (category {category})"

    def described_goal(self, goal: Goal) -> str:
        return format_goal(tuple((name, *map(self.described, rest)) for name, *rest in goal))

    def part(self, name: str) -> str:
        """A region's name without its owner's, such as "top_side". Empty for a body."""
        return name.removeprefix(self.owner(name)).removeprefix("_")

    def region_kind(self, name: str) -> RegionKind | None:
        """None for a body, and for a region of a kind that LIBERO's own tasks don't have."""
        if name not in self.regions or not self.category(name):
            return None
        if self.regions[name].ranges:
            return "patch"
        return kind_of_site(self.category(name), self.part(name))

    def subject(self, goal: Goal) -> str | None:
        """The goal's one movable subject; None if it has none or several."""
        subjects = {predicate[1] for predicate in goal if predicate[1] in self.objects}
        return subjects.pop() if len(subjects) == 1 else None


def read_problem(path: Path) -> Problem:
    """Read a BDDL file. A missing or malformed one is refused, with its path and the cause."""
    return parse_problem(read_bddl_text(path), path)


def read_bddl_text(path: Path) -> str:
    with _as_bddl(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"It is larger than the limit of {MAX_BYTES:,} bytes.")
        if not path.is_file():
            raise InputError("It is not a file.")
        return path.read_text(encoding="utf-8-sig")


def parse_problem(text: str, path: Path) -> Problem:
    """Parse the text of a BDDL file. `path` is only for the message of a refusal."""
    with _as_bddl(path):
        # Thousands of LIBERO-Plus's files differ from another only in the problem's name.
        if not (start := _START.match(text)):
            return _problem_in(text)
        return replace(_problem_in(f"{start[1]}_{text[start.end() :]}"), arena=start[2].lower())


def tokens_of(code: str) -> list[str]:
    """The brackets and words of a text that has no comments."""
    return code.replace("(", " ( ").replace(")", " ) ").split()


@functools.lru_cache(2048)
def _problem_in(text: str) -> Problem:
    return _problem(_sections(_parse(text)))


def check_whole_sentence(text: str, path: Path) -> None:
    """Refuse a ";" that cuts the sentence. Not for a run's copy: it was run with what is left."""
    if ";" in text:
        with _as_bddl(path):
            _parse(text, may_cut=False)


@contextmanager
def _as_bddl(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path} can't be read as a BDDL file. {describe(error)}") from error


def _parse(text: str, may_cut: bool = True) -> list[Any]:
    """The file's one bracketed expression, as nested lists of words. A semicolon ends a line."""
    outermost: list[Any] = []
    open_lists = [(outermost, 0)]
    closed_on = 0
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        code, _, comment = line.partition(";")
        for token in tokens_of(code):
            if closed_on:
                raise InputError(
                    f"Its brackets close on line {closed_on}, yet {token!r:.40} follows on line "
                    f'{number}. Look for a ")" too many, or a "(" too few.'
                )
            if token == "(":
                if len(open_lists) > MAX_DEPTH:
                    raise InputError(f"Line {number} is more than {MAX_DEPTH} brackets deep.")
                inner: list[Any] = []
                open_lists[-1][0].append(inner)
                open_lists.append((inner, number))
            elif len(open_lists) == 1:
                raise InputError(f'Line {number} has {token!r:.40} before "(define".')
            elif token == ")":
                open_lists.pop()
                closed_on = number if len(open_lists) == 1 else 0
            else:
                open_lists[-1][0].append(token)
        is_cut = not may_cut and code.strip() and comment.strip()
        if is_cut and _lower(open_lists[-1][0][:1]) == [":language"]:
            raise InputError(
                f'Line {number} has a ";" inside its sentence, so LIBERO would drop '
                f"{comment.strip()!r:.80}. Write a comma, or put a comment on a line of its own."
            )
    if len(open_lists) > 1:
        raise InputError(
            f'The "(" of line {open_lists[-1][1]} is never closed. From there on, look for a "(" '
            'too many, or a ")" too few.'
        )
    return outermost[0] if outermost else []


def _sections(tree: list[Any]) -> dict[str, list[Any]]:
    """Each section's contents. As in LIBERO, case doesn't matter; the sentence keeps its own."""
    if _lower(tree[:1]) != ["define"]:
        raise InputError('It doesn\'t start with "(define".')
    sections: dict[str, list[Any]] = {}
    for section in tree[1:]:
        name = _head(section, "a section, such as (:goal ...)").lower()
        if name in sections:
            raise InputError(f"It has two ({name} ...) sections.")
        sections[name] = section[1:] if name == ":language" else _lower(section[1:])
    if missing := [name for name in SECTIONS if name not in sections]:
        raise InputError(f"It has no ({missing[0]} ...) section directly inside (define ...).")
    if sections.get(":domain", ["robosuite"]) != ["robosuite"]:
        raise InputError("Its domain must be (:domain robosuite).")
    return sections


def _problem(sections: dict[str, list[Any]]) -> Problem:
    if len(sections[":goal"]) != 1:
        raise InputError("(:goal ...) must hold one predicate, or one (And ...) of several.")
    (goal,) = sections[":goal"]
    parts = goal[1:] if goal[:1] == ["and"] else [goal]
    for head in (part[0] for part in parts if isinstance(part, list) and part):
        if head in CONNECTIVES:
            raise InputError(
                f"Its goal has ({head.title()} ...) around other predicates, which is unsupported. "
                "As in LIBERO, a goal is one predicate, or one (And ...) of several."
            )
    problem = Problem(
        arena=_words(sections["problem"], "(problem ...)")[0],
        sentence=" ".join(_words(sections[":language"], "(:language ...)")),
        objects=_typed_names(sections[":objects"], "(:objects ...)"),
        fixtures=_typed_names(sections[":fixtures"], "(:fixtures ...)"),
        regions=_regions(sections[":regions"]),
        init=_predicates(sections[":init"], "(:init ...)"),
        goal=_predicates(parts, "(:goal ...)"),
    )
    if not problem.goal:
        raise InputError("Its goal is empty, and so would always hold.")
    # One with a declared name in it is a slip that would leave that thing unplaced.
    declared = set(problem.names)
    ignored = tuple(each for each in problem.init if declared.isdisjoint(each[1:]))
    init = tuple(each for each in problem.init if not declared.isdisjoint(each[1:]))
    problem = replace(problem, init=init, ignored=ignored)
    for predicate in problem.init + problem.goal:
        if predicate[0] in PREDICATE_ARITY:  # Any other may be one that a user has registered.
            check_arguments(problem, predicate)
    return problem


def _predicates(entries: list[Any], section: str) -> Goal:
    predicates = tuple(tuple(_words(entry, f"A predicate of {section}")) for entry in entries)
    if bare := [predicate[0] for predicate in predicates if len(predicate) == 1]:
        raise InputError(f"({bare[0]}) in {section} has no argument.")
    return predicates


def _typed_names(tokens: list[Any], section: str) -> dict[str, str]:
    """Read `a b - kind c - other`. As in LIBERO, a kind given twice keeps its last names."""
    text = " ".join(_words(tokens, section)) if tokens else ""
    if not re.fullmatch(r"(((?!- )\S+ )+- (?!- )\S+ )*", text and f"{text} "):
        raise InputError(f'{section} must give names and their category, as in "milk_1 - milk".')
    by_category = {kind: names.split() for names, kind in re.findall(r"(.+?) - (\S+)", text)}
    counts = Counter(name for names in by_category.values() for name in names)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"{section} declares {twice[0]} twice.")
    return {name: category for category, names in by_category.items() for name in names}


def _regions(declarations: list[Any]) -> dict[str, Region]:
    regions = {}
    for declaration in declarations:
        name = _head(declaration, "a region, such as (bin_region (:target floor))")
        given = [(_head(each, f"an attribute of {name}"), each[1:]) for each in declaration[1:]]
        values = dict(given)
        if len(target := _words(values.pop(":target", []), f"(:target ...) of {name}")) > 1:
            raise InputError(f"Region {name} has more than one target.")
        # LIBERO reads every one, also of an attribute that is given twice.
        for attribute, value in (each for each in given if each[0] != ":target"):
            if attribute not in _NUMERIC_ATTRIBUTES:
                raise unknown(f"attribute of {name}", attribute, [":target", *_NUMERIC_ATTRIBUTES])
            pattern, form = _NUMERIC_ATTRIBUTES[attribute]
            if len(value) != 1 or not re.fullmatch(pattern, _written(value[0])):
                raise InputError(f"Region {name} must give numbers, as in ({attribute} {form}).")
        ranges = str(values[":ranges"][0]) if ":ranges" in values else ""
        regions[f"{target[0]}_{name}"] = Region(target[0], ranges)
    return regions


def _head(entry: Any, expected: str) -> str:
    if isinstance(entry, list) and entry and isinstance(entry[0], str):
        return entry[0]
    raise InputError(f"It has {_written(entry):.80} in place of {expected}.")


def _words(entry: Any, what: str) -> list[str]:
    if isinstance(entry, list) and entry and all(isinstance(word, str) for word in entry):
        return entry
    raise InputError(f"{what} must be plain words in one pair of brackets: {_written(entry):.80}")


def _lower(entry: Any) -> Any:
    return entry.lower() if isinstance(entry, str) else [_lower(each) for each in entry]


def _written(entry: Any) -> str:
    return entry if isinstance(entry, str) else f"({' '.join(map(_written, entry))})"


def check_arguments(problem: Problem, predicate: Predicate) -> None:
    """Refuse a predicate with too many or too few names, or an undeclared one."""
    name, *arguments = predicate
    if len(arguments) != PREDICATE_ARITY.get(name, len(arguments)):
        raise InputError(
            f"{format_goal((predicate,))}: '{name}' takes {PREDICATE_ARITY[name]} argument(s)."
        )
    names = problem.names
    for argument in arguments:
        if argument not in names:
            raise unknown("object or region", argument, names)
