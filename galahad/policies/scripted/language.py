"""Parse an instruction into the objects, places and subgoals of a scene.

`named_object` and `named_place` serve the plain pick and place, which knows one object and one
place. `parse_subgoals` serves the skills, and also reads "the bowl next to the plate".
"""

import re
from dataclasses import dataclass

import numpy as np

from galahad.sim.observation import Thing
from galahad.tasks.phrases import find_mention, find_name

PLACE_REGIONS = ("contain_region", "cook_region", "top_side")
_END_OF_OBJECT = re.compile(r"\b(and|in|into|inside|on|onto|to)\b", re.I)

DRAWER = re.compile(r"(?P<cabinet>\w+_cabinet_\d+)_(?P<level>top|middle|bottom)_region")
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "front": (1, 0), "back": (-1, 0)}
"""As LIBERO's sentences use them."""
_DIRECTION = "|".join(DIRECTIONS)


def named_object(sentence: str, things: dict[str, Thing]) -> str | None:
    """The movable object to pick up; None if the sentence names none, or fits two alike."""
    movable = {name: thing for name, thing in things.items() if thing.movable}
    return _best_fit(_split(sentence)[0], movable)


def named_place(sentence: str, things: dict[str, Thing]) -> str | None:
    """The region or object to put it in or on. A sentence that stops short means the basket."""
    rest = _split(sentence)[1]
    bodies = {name: thing for name, thing in things.items() if thing.category != "region"}
    body = _best_fit(rest or "the basket", bodies)
    regions = (f"{body}_{region}" for region in PLACE_REGIONS)
    return next((region for region in regions if region in things), body)


def _split(sentence: str) -> tuple[str, str]:
    end = _END_OF_OBJECT.search(sentence)
    return (sentence[: end.start()], sentence[end.start() :]) if end else (sentence, "")


def _best_fit(words: str, things: dict[str, Thing]) -> str | None:
    mentions = {name: find_mention(words, thing.category) for name, thing in things.items()}
    lengths = {name: len(mention[0]) for name, mention in mentions.items() if mention}
    best = [name for name, length in lengths.items() if length == max(lengths.values())]
    return best[0] if len(best) == 1 else None


def bodies_named(phrase: str, things: dict[str, Thing]) -> list[str]:
    """Every object or fixture that fits the phrase's first noun, wherever it stands."""
    phrase = re.sub(r"^(the )?", "the ", phrase)
    spans = {
        name: (mention.start(), -mention.end())
        for name, thing in things.items()
        if thing.category != "region" and (mention := find_name(phrase, thing.category))
    }
    if not spans:  # A word may stand between "the" and a short name: "the left bowl".
        shorter = re.sub(rf"^the ({_DIRECTION}|middle) ", "the ", phrase)
        return bodies_named(shorter, things) if shorter != phrase else []
    return [name for name, span in spans.items() if span == min(spans.values())]


def body_named(phrase: str, things: dict[str, Thing], last_held: str | None = None) -> str | None:
    """The object or fixture that the phrase singles out; None if it fits none, or several."""
    alike = bodies_named(phrase, things)
    if len(alike) < 2:
        return next(iter(alike), None)
    if re.search(r"\byou\b", phrase):  # "that you picked up"
        return last_held if last_held in alike else None
    misfits = _misfits(phrase, np.array([things[name].position for name in alike]), things)
    return None if misfits is None else alike[int(np.argmin(misfits))]


def drawer_named(phrase: str, things: dict[str, Thing]) -> str | None:
    level = re.search(r"\b(top|middle|bottom) (drawer|layer)\b", phrase)
    drawers = (match for name in things if (match := DRAWER.fullmatch(name)))
    fitting = [match[0] for match in drawers if level and match["level"] == level[1]]
    return fitting[0] if len(fitting) == 1 else None


def place_named(phrase: str, things: dict[str, Thing]) -> str | None:
    """The region or object that a phrase such as "on top of the cabinet" means."""
    if re.search(r"\b(top|middle|bottom) (drawer|layer)\b", phrase):
        return drawer_named(phrase, things)
    noun = re.sub(r"^.*\bof (?=the\b)|^.*?(?=\bthe\b)", "", phrase, count=1)
    if any(map(DRAWER.fullmatch, things)):  # LIBERO's BDDL files call the cabinet a drawer.
        noun = noun.replace("the drawer", "the cabinet")
    body = body_named(noun, things)
    if body is None:
        return None
    if beside := re.search(rf"\b({_DIRECTION}) of\b", phrase):
        ending = f"_{things[body].category.split('_')[-1]}_{beside[1]}_region"
        return next((name for name in things if name.endswith(ending)), None)
    if re.search(r"\b(under|next to|between)\b", phrase):
        return None
    if compartment := re.search(rf"\b({_DIRECTION}) compartment\b", phrase):
        parts: tuple[str, ...] = (f"{compartment[1]}_contain_region",)
    elif things[body].category == "microwave" and not phrase.startswith("on"):
        parts = ("heating_region",)
    else:
        parts = (*PLACE_REGIONS, "top_region")
    return next((region for part in parts if (region := f"{body}_{part}") in things), body)


def _misfits(phrase: str, positions: np.ndarray, things: dict[str, Thing]) -> np.ndarray | None:
    """How badly each of several like objects, at `positions` (n, 3), fits the phrase."""

    def distances(*landmarks: str | None) -> np.ndarray | None:
        if None in landmarks:
            return None
        point = np.mean([things[name].position for name in landmarks if name], axis=0)
        return np.linalg.norm((positions - point)[:, :2], axis=1)

    if match := re.search(r"\bbetween (.+) and (.+)", phrase):
        return distances(body_named(match[1], things), body_named(match[2], things))
    if match := re.search(r"\b(next to|nearest|closest to|f[au]rthest from) (.+)", phrase):
        landmark = body_named(match[2], things)
        away = distances(landmark)
        if away is None or match[1].endswith("from"):
            return None if away is None else -away
        # One that has another neighbour as near would have been called "between" the two.
        others = [thing.position for thing in things.values() if thing.movable]
        gaps = np.sort(np.linalg.norm((positions[:, None] - others)[..., :2], axis=2), axis=1)
        return away - 0.3 * gaps[:, :3].max(axis=1)
    if re.search(r"\b(table cent(er|re)|cent(er|re) of the table)\b", phrase):
        return distances(next((name for name in things if name.endswith("table_center")), None))
    if re.search(r"\b(on|in|inside|from) ", phrase) and (
        support := place_named(re.split(r"\b(?:on|in|inside|from) ", phrase, maxsplit=1)[1], things)
    ):
        return distances(support)
    if match := re.search(rf"\b({_DIRECTION})\b", phrase):
        return -positions[:, :2] @ DIRECTIONS[match[1]]
    if re.search(r"\bmiddle\b", phrase):
        return np.linalg.norm(positions - positions.mean(axis=0), axis=1)
    return None


@dataclass(frozen=True)
class Put:
    thing: str
    place: str


@dataclass(frozen=True)
class Push:
    thing: str
    place: str


@dataclass(frozen=True)
class PutBack:
    thing: str


@dataclass(frozen=True)
class Open:
    part: str
    """The region inside a drawer or a microwave."""
    opened: bool


@dataclass(frozen=True)
class Switch:
    stove: str
    on: bool


@dataclass(frozen=True)
class Stop:
    pass


Subgoal = Put | Push | PutBack | Open | Switch | Stop

_TAKE = "pick up|pick|grab|take|lift|get|fetch"
_PLACE = "put|place|set|stack|move|drop|return"
_NEXT_CLAUSE = re.compile(
    rf"(?:[,;.:!]| and| then)+ (?=(?:{_TAKE}|{_PLACE}|push|open|close|shut|turn|switch|leave)\b)"
)
_FILLER = re.compile(r"\b(please|now|instead|actually|only|just|first)\b,?")
_HALT = re.compile(r"(stop|halt|freeze|wait|cancel|never mind|hold (still|on)|do(n't| not) move)\b")
_BACK = re.compile(r"(?<!\bthe) back\b( (to )?where .*| (in|to) its .*)?$|(?<=\bback) (?=the\b)")
_PREPOSITION = re.compile(r"\b(in|into|inside|on|onto|to|at)\b")


class _Unreadable(Exception):
    pass


def parse_subgoals(
    sentence: str, things: dict[str, Thing], last_held: str | None = None
) -> list[Subgoal]:
    """What a sentence asks for, in its order; nothing if any part of it can't be read.

    `last_held` is what "it" means where the sentence itself has named nothing.
    """
    words = " ".join(_FILLER.sub("", sentence.lower()).split()).strip(" ,.!")
    reader = _Parser(things, last_held)
    try:
        for clause in _NEXT_CLAUSE.split(words):
            reader.read(clause)
        if reader.taken:  # A sentence that stops short means the basket.
            reader.read("put it in the basket")
    except _Unreadable:
        return []
    return [subgoal for subgoal in reader.subgoals if subgoal != Stop()] or reader.subgoals[:1]


class _Parser:
    def __init__(self, things: dict[str, Thing], last_held: str | None) -> None:
        self._things, self._last_held = things, last_held
        self.subgoals: list[Subgoal] = []
        self.taken: list[str] = []
        """Picked up by one clause, for the next to put somewhere."""
        self._fixture: str | None = None
        """The last drawer, stove or other place named, which a later "it" may mean."""

    def read(self, clause: str) -> None:
        if _HALT.match(clause):
            self.subgoals.append(Stop())
        elif match := re.fullmatch(r"(open|close|shut) (.+)", clause):
            self.subgoals.append(Open(self._part(match[2]), match[1] == "open"))
        elif match := re.fullmatch(r"(?:turn|switch) (?:(on|off) (.+)|(.+) (on|off))", clause):
            stove = _known(body_named(match[2] or match[3], self._things))
            self._fixture = _known(f"{stove}_cook_region", self._things)
            self.subgoals.append(Switch(stove, "on" in (match[1], match[4])))
        elif match := re.fullmatch(rf"(?:{_TAKE}) (.+)", clause):
            self.taken = _known(self._objects(match[1]))
        elif match := re.fullmatch(rf"({_PLACE}|push) (.+)", clause):
            self.subgoals += self._placings(match[1], match[2])
            self.taken = []
        elif not clause.startswith("leave "):
            raise _Unreadable

    def _placings(self, verb: str, words: str) -> list[Subgoal]:
        if _BACK.search(words):
            named = _BACK.sub("", words).removeprefix("back")
            return [PutBack(name) for name in _known(self._objects(named))]
        # In "the bowl on the stove on the plate", only the second "on" leaves one bowl named.
        for preposition in _PREPOSITION.finditer(words):
            names = self._objects(words[: preposition.start()].strip())
            where = words[preposition.start() :]
            again = re.fullmatch(r"(\w+( top of)? it|inside)", where)
            place = self._fixture if again else place_named(where, self._things)
            if names and place:
                self._fixture = place
                return [(Push if verb == "push" else Put)(name, place) for name in names]
        raise _Unreadable

    def _objects(self, phrase: str) -> list[str]:
        """The movable objects that the phrase names; none if any of them is in doubt."""
        if re.fullmatch(r"(it|them|that)( back| down)?", phrase):
            return self.taken or ([self._last_held] if self._last_held else [])
        names: list[str | None]
        if both := re.fullmatch(r"both (?:of )?(.+)s", phrase):
            names = [*bodies_named(both[1], self._things)]
        else:
            parts = re.split(r"(?<!between) and (?=the\b)", phrase.removeprefix("both "))
            parts = [phrase] if " between " in phrase else parts
            names = [body_named(part, self._things, self._last_held) for part in parts]
        movable = [name for name in names if name and self._things[name].movable]
        return movable if movable == names else []

    def _part(self, phrase: str) -> str:
        if phrase != "it":
            self._fixture = drawer_named(phrase, self._things) or place_named(phrase, self._things)
        return _known(self._fixture)


def _known[T](found: T | None, among: dict[str, Thing] | None = None) -> T:
    if not found or (among is not None and found not in among):
        raise _Unreadable
    return found
