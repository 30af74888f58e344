"""Markdown that MkDocs and GitHub read alike."""

import re
from collections.abc import Iterable, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in rows]
    top = [f"| {' | '.join(headings)} |", "|" + "---|" * len(headings)]
    return "\n".join([*top, *lines]) if lines else ""


def fenced(code: str, language: str) -> str:
    return f"```{language}\n{code}\n```"


def prose(text: str) -> str:
    """A comment's text, with its docs/ paths as links and its other signs kept as they are."""
    pieces = re.split(r"(`[^`]*`)", text)
    pieces[::2] = [re.sub(r"([|*])", r"\\\1", each).replace("<", "&lt;") for each in pieces[::2]]
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", "".join(pieces))


def _cell(text: str) -> str:
    return " ".join(prose(text).split())
