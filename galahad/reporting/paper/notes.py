"""The lettered notes under a table."""

import re
from collections.abc import Iterable
from string import ascii_lowercase

from galahad.reporting.glossary import FLAGS
from galahad.reporting.paper.latex import latex_text
from galahad.reporting.sentences import capitalised

_FLAG = "|".join(FLAGS)
_BRACKETED = re.compile(rf" \[((?:{_FLAG})(?:, (?:{_FLAG}))*)\]")


def flag_note(flag: str) -> str:
    definition = FLAGS[flag].definition
    return f"{capitalised(flag)}: {definition[0].lower()}{definition[1:]}"


class Notes:
    """Each note gets the next letter when it is first used."""

    def __init__(self) -> None:
        self._letters: dict[str, str] = {}

    def mark(self, notes: Iterable[str]) -> str:
        """The raised letters of these notes, which are plain text."""
        letters = []
        for note in dict.fromkeys(notes):
            rounds, place = divmod(len(self._letters), len(ascii_lowercase))
            letters.append(self._letters.setdefault(note, ascii_lowercase[place] * (rounds + 1)))
        return rf"\textsuperscript{{{','.join(sorted(letters))}}}" if letters else ""

    def marked(self, text: str) -> str:
        """As LaTeX, with letters in place of the flags that `arms.flagged` put in brackets."""
        return "".join(
            self.mark(map(flag_note, part.split(", "))) if index % 2 else latex_text(part)
            for index, part in enumerate(_BRACKETED.split(text))
        )

    @property
    def lines(self) -> list[str]:
        return [
            rf"\textsuperscript{{{letter}}}\,{latex_text(note)}"
            for note, letter in self._letters.items()
        ]
