"""Why an episode, a pair or an answer is in no rate, and the words for it."""

from collections import Counter
from collections.abc import Iterable

from galahad.records.words import LEFT_OUT, NO_TEST, words_of

Reason = str
"""A key of `WORDS`."""
LeftOut = tuple[tuple[Reason, int], ...]
"""How many were left out for each reason that applies, in the order of `WORDS`."""

NOT_SWAPPED: dict[Reason, str] = words_of(NO_TEST)
WORDS: dict[Reason, str] = words_of(LEFT_OUT)


def count_reasons(reasons: Iterable[Reason]) -> LeftOut:
    counts = Counter(reasons)
    return tuple((reason, counts[reason]) for reason in WORDS if counts[reason])


def in_words(left_out: LeftOut) -> str:
    """Such as "2 did not run, 1 ended before the switch"."""
    return ", ".join(f"{count} {WORDS[reason]}" for reason, count in left_out)
