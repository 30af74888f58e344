"""What things are called, and which of a scene's things a sentence names, by word lists alone."""

import re
from dataclasses import dataclass, replace

from galahad.tasks.bddl import Problem

NAMES = {
    "akita_black_bowl": "black bowl",
    "bigger_akita_black_bowl": "black bowl",
    "chefmate_8_frypan": "frying pan",
    "cookies": "cookie box",
    "desk_caddy": "caddy",
    "flat_stove": "stove",
    "glazed_rim_porcelain_ramekin": "ramekin",
    "libero_mug_green": "green mug",
    "libero_mug_yellow": "yellow mug",
    "new_salad_dressing": "salad dressing",
    "porcelain_mug": "white mug",
    "red_coffee_mug": "red mug",
    "white_yellow_mug": "yellow and white mug",
    "wooden_tray": "tray",
    "wooden_two_layer_shelf": "shelf",
}
"""What LIBERO's sentences, or a person, would call a category whose own words won't do."""

DIRECTIONS = {"left", "right", "front", "back", "top", "middle", "bottom"}
SYNONYMS = {"cup": "mug", "pan": "frypan", "layer": "drawer", "under": "bottom", "shut": "close"}
PARTS = {"drawer": "cabinet", "compartment": "caddy"}
"""A part's name also names its whole."""
OTHER_NOUNS = {"wooden_two_layer_shelf": "cabinet"}
OTHER_ADJECTIVES = {"porcelain_mug": "white", "white_bottle": "wine"}
"""What LIBERO's sentences call a category, where its own name doesn't say so."""
_GROCERIES = {"bbq_sauce", "tomato_sauce"}
"""LIBERO's objects that share their noun, of which a scene may have only one."""
SURFACES = {"table", "floor"}
PLACE_FOLLOWS = re.compile(
    r"(not|next|beside|near|between|(from|at) (the )?(table )?center)\b"
    r"|(at|on|in) the (left|right|front|back|middle)($| (and|on|in|to)\b)"
)


def phrase_of(category: str) -> str:
    return category.replace("_", " ")


def name_of(category: str) -> str:
    return NAMES.get(category, phrase_of(category))


def find_name(sentence: str, category: str) -> re.Match[str] | None:
    """Where the sentence names the category, by its own words or by those of `NAMES`."""
    by_name = rf"(?<!yellow and )\b{re.escape(name_of(category))}\b"
    return find_mention(sentence, category) or re.search(by_name, sentence, re.I)


def find_mention(sentence: str, category: str) -> re.Match[str] | None:
    """The first use of the category's whole name, else of its last words right after "the".

    So "the black bowl" names an akita_black_bowl, while "the tomato sauce" names no bbq_sauce.
    """
    words = [re.escape(word) for word in category.split("_")]
    for start in range(len(words)):
        before = r"\b" if start == 0 else r"(?<=\bthe )"
        if match := re.search(before + r"[\s_]+".join(words[start:]) + r"\b", sentence, re.I):
            return match
    return None


@dataclass(frozen=True)
class Mention:
    """A noun phrase of the sentence."""

    text: str
    fits: frozenset[str]
    """The objects and fixtures that it may mean."""
    located: bool
    """It comes with a place, such as "left" or "next to", which is taken to single one out."""
    plural: bool


def words_of(text: str) -> list[str]:
    return [SYNONYMS.get(word, word) for word in re.findall(r"[a-z]+", text.lower())]


def is_surface(problem: Problem, name: str) -> bool:
    return name in problem.fixtures and not SURFACES.isdisjoint(
        words_of(problem.fixtures[name])[-1:]
    )


def mentions(sentence: str, problem: Problem) -> list[Mention]:
    """The noun phrases of a sentence, each with the bodies of the scene that it may mean."""
    words, scene = words_of(sentence), _Vocabulary(problem)
    nouns = [index for index in range(len(words)) if scene.is_noun(words, index)]
    found = []
    for index, following in zip(nouns, [*nouns[1:], None], strict=False):
        start = scene.start_of_phrase(words, index)
        adjectives = set(words[start:index]) - {"and"}
        fits = {name for name in scene.called(words[index]) if adjectives <= scene.adjectives[name]}
        if start == index > 0 and f"{words[index - 1]}_{words[index]}" in _GROCERIES:
            start, fits = index - 1, set()  # "The tomato sauce" of a scene with bbq sauce alone.
        if following is not None:
            supports = scene.called(words[following])
            fits = _resting_on(fits, supports, words[index + 1 : following + 1], problem) or fits
        place_follows = PLACE_FOLLOWS.match(" ".join(words[index + 1 :])) is not None
        found.append(
            Mention(
                text=" ".join(words[start : index + 1]),
                fits=frozenset(fits),
                located=place_follows or not DIRECTIONS.isdisjoint(words[:start][-1:]),
                plural=words[index].endswith("s"),
            )
        )
    # In "the white mug and the yellow and white mug", the second phrase settles the first.
    settled = frozenset().union(*(each.fits for each in found if len(each.fits) == 1))
    return [replace(each, fits=each.fits - settled or each.fits) for each in found]


def needed_bodies(problem: Problem) -> set[str]:
    """The objects and fixtures that a sentence must name to mean the problem's goal."""
    owners = {problem.owner(name) for predicate in problem.goal for name in predicate[1:]}
    return {name for name in owners if not is_surface(problem, name)}


def unmentioned(sentence: str, problem: Problem) -> set[str]:
    """The objects and fixtures of the goal that the sentence doesn't seem to name."""
    return needed_bodies(problem).difference(*(each.fits for each in mentions(sentence, problem)))


class _Vocabulary:
    """The words for a scene's bodies. A category's last word is its noun."""

    def __init__(self, problem: Problem) -> None:
        self._nouns: dict[str, set[str]] = {}
        self.adjectives: dict[str, set[str]] = {}
        for name, category in (problem.objects | problem.fixtures).items():
            if not is_surface(problem, name):
                *adjectives, noun = words_of(category) or [category]
                self._nouns[name] = {noun.removesuffix("s"), OTHER_NOUNS.get(category, "")}
                self.adjectives[name] = {*adjectives, OTHER_ADJECTIVES.get(category, "")}

    def called(self, word: str) -> set[str]:
        noun = PARTS.get(word, word.removesuffix("s"))
        return {name for name, nouns in self._nouns.items() if noun and noun in nouns}

    def is_noun(self, words: list[str], index: int) -> bool:
        """Whether a word names a body, and isn't part of a name, as in "bowl drainer"."""
        wholes = (name for word in words[index + 1 : index + 2] for name in self.called(word))
        is_part = any(words[index] in self.adjectives[name] for name in wholes)
        return bool(self.called(words[index])) and not is_part

    def start_of_phrase(self, words: list[str], noun: int) -> int:
        """The index of the first of the adjectives before a noun."""
        known = set().union(*self.adjectives.values())
        start = noun
        for index in reversed(range(noun)):
            if words[index] in known and not self.is_noun(words, index):
                start = index
            elif words[index] != "and":
                break
        return start


def _resting_on(names: set[str], supports: set[str], link: list[str], problem: Problem) -> set[str]:
    """Those of `names` that start where `link` says, such as "on the stove"."""
    if link[0] not in ("on", "in", "from"):
        return set()
    resting = {
        name: relation
        for relation, name, *place in problem.init
        if name in names and place and problem.owner(place[0]) in supports
    }
    said = "in" if link[-1] in PARTS else link[0]
    return {name for name, relation in resting.items() if relation == said} or set(resting)
