"""Markdown that MkDocs and GitHub read alike."""

import re


def entry(name: str, meaning: str, indent: str = "") -> str:
    """An item of a list. `name` is Markdown already."""
    return f"{indent}- {name}: {prose(meaning)}".removesuffix(": ")


def prose(text: str) -> str:
    """A comment on one line, with its docs/ paths as links and its other signs kept as they are."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    pieces[::2] = [each.replace("*", r"\*").replace("<", "&lt;") for each in pieces[::2]]
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", "".join(pieces))


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[^.]\.)\s", text, maxsplit=1)[0]
