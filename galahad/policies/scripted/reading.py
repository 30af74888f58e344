"""Work out from a sentence, and nothing else, which things of a scene it is about."""

import re

from galahad.sim.observation import Thing
from galahad.tasks.phrases import find_mention

PLACE_REGIONS = ("contain_region", "cook_region", "top_side")
_END_OF_OBJECT = re.compile(r"\b(and|in|into|inside|on|onto|to)\b", re.I)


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
