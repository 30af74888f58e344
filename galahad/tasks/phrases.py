"""What things are called, and where a sentence names them."""

import re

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
