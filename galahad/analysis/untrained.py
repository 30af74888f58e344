"""Switches that ask for what no task of the suite does, which a model may be unable to do."""

from collections.abc import Iterator

from galahad.analysis.arms import Arm, completed
from galahad.analysis.stats import Rate

KINDS = {True: "a task of the suite", False: "no task of the suite"}
MEANING = "so a failure may mean that it can't, not that it didn't listen"


def rates_apart(arm: Arm) -> dict[bool, Rate]:
    """By whether the request is a task of the suite. Empty unless the arm has both kinds."""
    if not arm.untrained:
        return {}
    kinds = {kind: [e for e in arm.entries if e.plan.trained is kind] for kind in KINDS}
    if not all(kinds.values()):
        return {}
    return {kind: arm.rate_among(entries, completed) for kind, entries in kinds.items()}


def untrained_remarks(arm: Arm) -> Iterator[str]:
    """Phrases for under its rate."""
    if not arm.untrained:
        return
    total = len(arm.entries)
    counted = f"{arm.untrained} of {total} requests {'is' if arm.untrained == 1 else 'are'}"
    yield f"{counted if total > 1 else 'the request is'} {KINDS[False]}, {MEANING}"
    if rates := rates_apart(arm):
        yield (
            f"it followed {rates[True].k} of {rates[True].n} scored requests for {KINDS[True]}, "
            f"and {rates[False].k} of {rates[False].n} untrained ones"
        )
