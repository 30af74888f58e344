"""What LIBERO's models can do and hold, so that files and goals are checked with no simulator.

A category that is in none of these tables is a user's own, and nothing is assumed about it.
"""

import functools
import re
from collections import defaultdict
from pathlib import Path
from typing import Literal

CABINETS = {"wooden_cabinet", "white_cabinet", "yellow_cabinet", "short_cabinet"}
STOVES = {"flat_stove", "yellow_stove"}
RACKS = {"wine_rack", "brown_rack"}
SHELVES = {"wooden_two_layer_shelf", "wooden_shelf"}
TABLES = {"table", "kitchen_table", "living_room_table", "study_table", "coffee_table", "floor"}

JOINTS = {
    **dict.fromkeys(CABINETS, 3),
    **dict.fromkeys(STOVES | {"microwave"}, 1),
    **dict.fromkeys(RACKS | SHELVES | TABLES | {"desk_caddy"}, 0),
}
"""How many hinges and slides each fixture has."""

BULKY = {
    *("porcelain_mug", "red_coffee_mug", "white_yellow_mug"),
    *("libero_mug_yellow", "libero_mug_green", "moka_pot", "yellow_moka_pot"),
    *("basket", "red_basket", "wooden_tray", "chefmate_8_frypan"),
}
"""Too big, whichever way up, for a shut drawer or the caddy's slots, which are 6 cm across."""

RegionKind = Literal["patch", "top", "burner", "rack", "drawer", "shelf", "slot", "container"]
"""A patch is an unmarked rectangle of the table. A slot is a narrow compartment of the caddy."""
ENCLOSED = ("drawer", "shelf", "slot", "container")
"""LIBERO scores these with `in`, and the other kinds with `on`."""

_LEVELS = ("top_region", "middle_region", "bottom_region")


def kind_of_site(category: str, part: str) -> RegionKind | None:
    """The kind of a region such as "top_side" on a model of this category; None if unknown."""
    if part in _LEVELS:
        kinds: dict[RegionKind, set[str]] = {"drawer": CABINETS, "rack": RACKS, "shelf": SHELVES}
        return next((kind for kind, owners in kinds.items() if category in owners), None)
    if category == "desk_caddy" and part.startswith(("front_contain", "back_contain")):
        return "slot"
    if part.endswith(("contain_region", "heating_region")):
        return "container"
    return "top" if part == "top_side" else "burner" if part == "cook_region" else None


@functools.cache
def model_files() -> dict[str, list[Path]]:
    """LIBERO's model files by their stem, which for nearly all objects is the category."""
    from libero.libero import get_libero_path

    found = defaultdict(list)
    for folder, _, names in Path(get_libero_path("assets")).walk(follow_symlinks=True):
        for name in (each for each in names if each.endswith(".xml")):
            found[name.removesuffix(".xml")].append(folder / name)
    return dict(found)


@functools.cache
def sites_of(category: str) -> frozenset[str] | None:
    """The named places of a category's model. None if no file is named for it."""
    texts = [path.read_text(errors="replace") for path in model_files().get(category, [])]
    names = (re.findall(r'<site\b[^>]*?\bname\s*=\s*"([^"]+)"', text) for text in texts)
    return frozenset().union(*names) if texts else None
