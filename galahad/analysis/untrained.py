"""Switches that ask for what no task of the suite does, which a model may be unable to do."""

from collections.abc import Iterator

from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.stats import Rate

KINDS = {True: "a task of the suite", False: "no task of the suite"}
MEANING = "so a failure may mean that it can't, not that it didn't listen"


def rates_apart(group: EpisodeGroup) -> dict[bool, Rate]:
    """By whether the request is a task of the suite. Empty unless the group has both kinds."""
    if not group.untrained:
        return {}
    kinds = {kind: [e for e in group.entries if e.plan.trained is kind] for kind in KINDS}
    if not all(kinds.values()):
        return {}
    return {kind: group.rate_among(entries, completed) for kind, entries in kinds.items()}


def untrained_remarks(group: EpisodeGroup) -> Iterator[str]:
    """Phrases for under its rate."""
    if not group.untrained:
        return
    total = len(group.entries)
    counted = f"{group.untrained} of {total} requests {'is' if group.untrained == 1 else 'are'}"
    yield f"{counted if total > 1 else 'the request is'} {KINDS[False]}, {MEANING}"
    if rates := rates_apart(group):
        yield (
            f"it followed {rates[True].k} of {rates[True].n} scored requests for {KINDS[True]}, "
            f"and {rates[False].k} of {rates[False].n} untrained ones"
        )
