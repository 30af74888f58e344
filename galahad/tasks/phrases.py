"""Find where a sentence names an object."""

import re


def phrase_of(category: str) -> str:
    return category.replace("_", " ")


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
