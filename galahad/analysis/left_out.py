"""Why an episode, a pair or an answer is in no rate, and the words for it."""

from collections import Counter
from collections.abc import Iterable

Reason = str
"""A key of `WORDS`."""
LeftOut = tuple[tuple[Reason, int], ...]
"""How many were left out for each reason that applies, in the order of `WORDS`."""

NOT_SWAPPED: dict[Reason, str] = {
    "never_fired": "ended before the swap",
    "never_heard": "ended before the policy heard it",
    "goal_before_heard": "new goal held before the policy heard it",
    "never_left": "never left the goal it was sent back to",
    "hand_at_rest": "the hand was already at rest",
    "not_lifted": "the object had not been lifted",
    "too_late": "the swap came too late to judge",
    "cut_off": "ended too soon by galahad 0.1",
    "unexplained": "no reason recorded",
}
WORDS: dict[Reason, str] = {
    "error": "error",
    "missing": "missing",
    **{reason: f"NOT_SWAPPED ({words})" for reason, words in NOT_SWAPPED.items()},
    "no_value": "with no value",
    "no_usual": "with no episode of the usual wording",
    "usual_unrated": "with an unrated episode of the usual wording",
}


def count_reasons(reasons: Iterable[Reason]) -> LeftOut:
    counts = Counter(reasons)
    return tuple((reason, counts[reason]) for reason in WORDS if counts[reason])


def in_words(left_out: LeftOut) -> str:
    """Such as "2 error, 1 NOT_SWAPPED (ended before the swap)"."""
    return ", ".join(f"{count} {WORDS[reason]}" for reason, count in left_out)
