"""What a sentence asks for, from its words and the scene alone. Fields are names of things."""

import re
from dataclasses import dataclass

from galahad.policies.scripted.naming import bodies_named, body_named, drawer_named, place_named
from galahad.sim.observation import Thing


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


Job = Put | Push | PutBack | Open | Switch | Stop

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


def jobs_of(sentence: str, things: dict[str, Thing], last_held: str | None = None) -> list[Job]:
    """In the sentence's order; none if any part of it can't be read.

    `last_held` is what "it" means where the sentence itself has named nothing.
    """
    words = " ".join(_FILLER.sub("", sentence.lower()).split()).strip(" ,.!")
    reader = _Reader(things, last_held)
    try:
        for clause in _NEXT_CLAUSE.split(words):
            reader.read(clause)
        if reader.taken:  # A sentence that stops short means the basket.
            reader.read("put it in the basket")
    except _Unreadable:
        return []
    return [job for job in reader.jobs if job != Stop()] or reader.jobs[:1]


class _Reader:
    def __init__(self, things: dict[str, Thing], last_held: str | None) -> None:
        self._things, self._last_held = things, last_held
        self.jobs: list[Job] = []
        self.taken: list[str] = []
        """Picked up by one clause, for the next to put somewhere."""
        self._fixture: str | None = None
        """The last drawer, stove or other place named, which a later "it" may mean."""

    def read(self, clause: str) -> None:
        if _HALT.match(clause):
            self.jobs.append(Stop())
        elif match := re.fullmatch(r"(open|close|shut) (.+)", clause):
            self.jobs.append(Open(self._part(match[2]), match[1] == "open"))
        elif match := re.fullmatch(r"(?:turn|switch) (?:(on|off) (.+)|(.+) (on|off))", clause):
            stove = _known(body_named(match[2] or match[3], self._things))
            self._fixture = _known(f"{stove}_cook_region", self._things)
            self.jobs.append(Switch(stove, "on" in (match[1], match[4])))
        elif match := re.fullmatch(rf"(?:{_TAKE}) (.+)", clause):
            self.taken = _known(self._objects(match[1]))
        elif match := re.fullmatch(rf"({_PLACE}|push) (.+)", clause):
            self.jobs += self._placings(match[1], match[2])
            self.taken = []
        elif not clause.startswith("leave "):
            raise _Unreadable

    def _placings(self, verb: str, words: str) -> list[Job]:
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
