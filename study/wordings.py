"""The sentences that the networks are trained on, and those that they never hear in training."""

import csv
import re
from itertools import product
from pathlib import Path

USUAL = re.compile(r"pick up the (.+) and place it in the basket")

_FETCH = ("pick up", "pick", "lift", "fetch", "collect", "find", "grasp")
_PUT = ("place it in", "put it in", "drop it into", "move it to")
_SHORT = ("put the {} in", "place the {} inside", "move the {} to", "bring the {} over to")
TRAINED = (
    *(f"{fetch} the {{}} and {put} the basket" for fetch, put in product(_FETCH, _PUT)),
    *(f"{before}{each} the basket" for before in ("", "please ", "now ") for each in _SHORT),
    "the {} goes in the basket",
    "i want the {} in the basket",
    "can you put the {} into the basket?",
    "the basket needs the {}.",
    "pick up the {}",
    "{}",
)

# Nothing below was run until the training was settled. None of their verbs is in TRAINED.
HELD_OUT = (
    "grab the {} and leave it in the basket",
    "Take the {}, then set it down in the basket.",
    "Could you toss the {} into that hamper for me?",
    "transfer the {} from the floor to the bin",
    "Into the basket with the {}!",
    "We're out of {}, so add it to my shopping.",
    "stow the {} away in the wicker container",
)
OTHER_NAMES = {
    "alphabet soup": ("can of soup", "letter noodle soup", "tinned broth"),
    "bbq sauce": ("barbecue sauce", "bottle of BBQ", "grilling marinade"),
    "butter": ("stick of butter", "margarine", "block of dairy fat"),
    "chocolate pudding": ("pudding", "chocolate dessert", "cocoa mousse"),
    "cream cheese": ("cheese", "soft cheese spread", "bagel spread"),
    "ketchup": ("ketchup bottle", "catsup", "red condiment for fries"),
    "milk": ("milk carton", "dairy drink", "carton from the cow"),
    "orange juice": ("juice", "OJ", "citrus drink"),
    "salad dressing": ("dressing", "ranch", "vinaigrette"),
    "tomato sauce": ("can of tomatoes", "marinara", "pasta sauce"),
}


def trained_wordings(usual: str) -> list[str]:
    """Of one of LIBERO's sentences, which is the first of them."""
    match = USUAL.fullmatch(usual)
    assert match, usual
    return [each.format(match[1]) for each in TRAINED]


def write_held_out(file: Path) -> None:
    """Ten wordings for each task, as `probe=wordings` reads them."""
    with file.open("w", newline="") as out:
        table = csv.writer(out)
        table.writerow(["task", "instruction", "kind"])
        for name, others in OTHER_NAMES.items():
            task = TRAINED[0].format(name)
            table.writerows([task, each.format(name), "new phrasing"] for each in HELD_OUT)
            for each, other in zip(HELD_OUT, others, strict=False):
                table.writerow([task, each.format(other), "new phrasing and name"])
