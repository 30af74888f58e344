"""What is said under a rate, because it changes how that rate should be read."""

from collections.abc import Iterator, Sequence

from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.replays import ReplayCounts
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import UNEVEN, Matrix
from galahad.analysis.table import count_text
from galahad.records.words import FIELDS

READ_WITH_A_PROBE = {"swap2": "obeyed_name", "nonsense": "reached", "reach": "reached"}
"""The field that the battery's scorecard is read by, where that is not the goal."""
REQUEST_KINDS = {True: "a task of the suite", False: "no task of the suite"}
UNTRAINED_MEANS = "so a failure may mean that it can't, not that it didn't listen"


def remarks_on(
    group: EpisodeGroup, groups: Sequence[EpisodeGroup], matrix: Matrix | None
) -> Iterator[str]:
    """`groups` are all of the report's, and `matrix` is the group's own, if it is one."""
    if len(group.runs) == 1 and not group.is_control and (end := group.runs[0].manifest.until):
        has_suites = len({each.suite for each in group.runs[0].manifest.plan}) > 1
        yield (
            f"judged on the Average of its run's suites: {end.in_words}"
            if has_suites
            else end.in_words
        )
    yield from untrained_remarks(group)
    yield from nearest_remarks(group)
    yield from stop_remarks(group, groups)
    if replays := ReplayCounts.of(group.entries).words():
        yield replays
    if name := READ_WITH_A_PROBE.get(group.plan.probe):
        rate = group.rate(lambda row: getattr(row, name))
        if rate.n and rate.n == group.success_rate.n:
            yield f"{FIELDS[name].words} in {rate.k} of {rate.n}"
    if matrix and matrix.is_uneven:
        yield UNEVEN
    elif matrix and len(group.steps) > 1:
        yield "this rate, over all pairs of tasks and all switch steps, is called its steerability"
        if (start := matrix.rates.get("from_start")) and start.n:
            yield f"given the new instruction from the first step, it followed {count_text(start)}"


def stop_remarks(group: EpisodeGroup, groups: Sequence[EpisodeGroup]) -> Iterator[str]:
    """A policy that freezes at any new sentence stops too. Only the reworded control shows it."""
    if group.kind == "stop" and all(e.kind != "reworded" for e in group.controls_among(groups)):
        yield "nothing here tells stopping from freezing at any sentence; swap.control=true does"


def nearest_remarks(group: EpisodeGroup) -> Iterator[str]:
    """On credit that turning to the nearest object, whatever was said, would have earned too."""
    lucky = sum(completed(row) for row in group.rows if row.new_object_nearest)
    if not lucky or group.is_control:
        return
    others = [completed(row) for row in group.rows if not row.new_object_nearest]
    said = f"in {lucky} of these the new object was the nearest one"
    yield (
        f"{said}; where it wasn't, {sum(others)} of {len(others)}"
        if others
        else f"{said}; swap.control=true tells following from luck"
    )


def rates_apart(group: EpisodeGroup) -> dict[bool, Rate]:
    """By whether the request is a task of the suite. Empty unless the group has both kinds."""
    if not group.untrained:
        return {}
    rates = group.rates_by(lambda entry: entry.plan.trained)
    return {kind: rates[kind] for kind in REQUEST_KINDS} if rates.keys() >= {True, False} else {}


def untrained_remarks(group: EpisodeGroup) -> Iterator[str]:
    """On requests for what no task of the suite does, which a model may be unable to do."""
    if not group.untrained:
        return
    total = len(group.entries)
    counted = f"{group.untrained} of {total} requests {'is' if group.untrained == 1 else 'are'}"
    subject = counted if total > 1 else "the request is"
    yield f"{subject} {REQUEST_KINDS[False]}, {UNTRAINED_MEANS}"
    if rates := rates_apart(group):
        yield (
            f"it followed {rates[True].k} of {rates[True].n} scored requests for "
            f"{REQUEST_KINDS[True]}, and {rates[False].k} of {rates[False].n} untrained ones"
        )
