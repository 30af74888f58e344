"""Compare a run with the pin that it was made from."""

from collections import Counter
from dataclasses import dataclass

from galahad.records.pin import Expected, PinnedJob

IDENTICAL = "identical"
SAME_VERDICT = "same verdict, other track"
DIFFERENT = "different"
NOT_COMPARED = "not compared"


@dataclass(frozen=True)
class Comparison:
    episode_id: str
    result: str
    detail: str = ""


def compare(pinned: PinnedJob, again: PinnedJob | None) -> list[Comparison]:
    """One entry for each episode of either. `again` is None for a job that didn't start."""
    new = {episode.slot: episode for episode in (again.episodes if again else [])}
    comparisons = []
    for episode in pinned.episodes:
        match = new.pop(episode.slot, None)
        result = _compare(episode.expected, match.expected) if match else (NOT_COMPARED, "not run")
        comparisons.append(Comparison(episode.episode_id, *result))
    return comparisons + [
        Comparison(e.episode_id, NOT_COMPARED, "not in the pin") for e in new.values()
    ]


def count(comparisons: list[Comparison]) -> str:
    counts = Counter(comparison.result for comparison in comparisons)
    others = [
        f"{counts[kind]} {kind}" for kind in (SAME_VERDICT, DIFFERENT, NOT_COMPARED) if counts[kind]
    ]
    same = f"{counts[IDENTICAL]} of {len(comparisons)} episodes came out the same, bit for bit"
    return "; ".join([same, *others]) + "."


def all_identical(comparisons: list[Comparison]) -> bool:
    """Whether something was compared, and all that was compared is identical."""
    return {comparison.result for comparison in comparisons} - {NOT_COMPARED} == {IDENTICAL}


def _compare(expected: Expected | None, found: Expected | None) -> tuple[str, str]:
    if expected is None or expected.status != "ok":
        return NOT_COMPARED, "the pin has no outcome"
    if found is None or found.status != "ok":
        return NOT_COMPARED, "it ended in an error" if found else "it didn't end"
    if found == expected:
        return IDENTICAL, ""
    detail = (
        f"{expected.verdict} in {expected.n_steps} steps, now {found.verdict} in {found.n_steps}"
    )
    return SAME_VERDICT if found.verdict == expected.verdict else DIFFERENT, detail
