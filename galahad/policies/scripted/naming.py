"""Which of a scene's things a phrase means, such as "the bowl next to the plate"."""

import re

import numpy as np

from galahad.policies.scripted.reading import PLACE_REGIONS
from galahad.sim.observation import Thing
from galahad.tasks.phrases import find_name

DRAWER = re.compile(r"(?P<cabinet>\w+_cabinet_\d+)_(?P<level>top|middle|bottom)_region")
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "front": (1, 0), "back": (-1, 0)}
"""As LIBERO's sentences use them."""
_DIRECTION = "|".join(DIRECTIONS)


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
    """The one that the phrase singles out; None if it fits none, or several alike."""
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
