"""An episode's outcome in words, and the choice of episodes by it.

The page's list of episodes, `video` and the data set all use these words.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from galahad.analysis.episodes import Entry, completed, failure_of
from galahad.analysis.groups import CONTROL_KINDS, GroupKind
from galahad.errors import InputError, unknown
from galahad.records.words import (
    CONTROL_VERDICTS,
    DEEDS,
    FAILURES,
    LEFT_OUT,
    VERDICTS,
    verdict_term,
)
from galahad.tasks.goals import command_of

OutcomeKind = Literal["followed", "failed", "control", "left-out"]
ALL = "all"
KIND_LABELS = {"any failure": "failed", "left out, for any reason": "left-out"}
"""As the page's filter shows two of the kinds."""


class Outcome(NamedTuple):
    words: str
    kind: OutcomeKind


def outcome_of(entry: Entry, kind: GroupKind) -> Outcome:
    """`kind` is of the episode's group."""
    if reason := entry.left_out:
        return Outcome(f"left out: {LEFT_OUT[reason].words}", "left-out")
    deed = deed_of(entry, kind)
    if kind in CONTROL_KINDS:
        return Outcome(f"control: {deed}", "control")
    return Outcome(deed, "failed" if failure_of(entry) else "followed")


def deed_of(entry: Entry, kind: GroupKind) -> str:
    """What the policy did in a scored episode, as the rest of "It ..."."""
    assert entry.row and entry.row.verdict
    if kind == "reworded":
        kind = "control"
    if failure := failure_of(entry):
        return FAILURES[failure].words
    if kind != "control" and completed(entry.row):
        return DEEDS[command_of(entry.plan.new_goal) or kind].words
    return verdict_term(entry.row.verdict, kind).words


@dataclass(frozen=True)
class OutcomeFilter:
    """Keeps an episode whose outcome has any of `names` as its kind or its words."""

    names: tuple[str, ...] = (ALL,)

    @classmethod
    def of(cls, given: str | Sequence[str]) -> "OutcomeFilter":
        listed = [given] if isinstance(given, str) else given
        names = tuple(dict.fromkeys(KIND_LABELS.get(each, each) for each in listed))
        if not names:
            raise InputError(f"Name at least one outcome, or {ALL!r}.")
        kinds, words = (*get_args(OutcomeKind), ALL), _every_outcome()
        for name in names:
            if name not in (*kinds, *words):
                guess = str(unknown("outcome", str(name), (*kinds, *words))).split(" Valid:")[0]
                raise InputError(
                    f"{guess} Give one of {', '.join(kinds)}, or an outcome as the report's list "
                    f"of episodes words it, such as {VERDICTS['KEPT_A'].words!r}."
                )
        return cls(names)

    @property
    def keeps_all(self) -> bool:
        return ALL in self.names

    def keeps(self, outcome: Outcome) -> bool:
        return self.keeps_all or outcome.kind in self.names or outcome.words in self.names

    def none_among(self, outcomes: Sequence[Outcome]) -> str:
        """The sentences for a selection that came out empty."""
        return f"No episode has the outcome {self}. These have: {tally(outcomes)}."

    def __str__(self) -> str:
        return " or ".join(f'"{name}"' for name in self.names)


def tally(outcomes: Sequence[Outcome]) -> str:
    """Such as: 3 "ran out of steps", 1 "gave up"."""
    counts = Counter(each.words for each in outcomes)
    return ", ".join(f'{count} "{words}"' for words, count in counts.most_common())


def _every_outcome() -> set[str]:
    tables = VERDICTS, CONTROL_VERDICTS, DEEDS, FAILURES
    deeds = {term.words for table in tables for term in table.values()}
    left_out = {f"left out: {term.words}" for term in LEFT_OUT.values()}
    return deeds | {f"control: {deed}" for deed in deeds} | left_out
