"""How far episodes got, and where a policy that scores near zero stalls."""

from collections.abc import Sequence
from functools import cache

from galahad.analysis.episodes import Scene, Test, completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate, Reason
from galahad.analysis.table import Cell, Table
from galahad.records.schema import STAGES, Row, Stage

STEPS: tuple[Stage, ...] = STAGES[1:]
"""Every episode gets as far as `still`."""
NEAR_ZERO = 0.1
STALLS: dict[Stage, str] = {
    "still": "the hand hardly moved",
    "moved": "the hand moved, but never approached the target",
    "approached": "the hand approached the target, but never touched it",
    "touched": "the hand touched the target, but never grasped it",
    "grasped": "the hand grasped the target, but never lifted it",
    "lifted": "the target was lifted, but never carried",
    "carried": "the target was carried, but never placed",
}
"""By the furthest stage that was reached."""
ADVICE = (
    "A mismatch in the images, the state or the actions can cause this. To look for one, run "
    "`galahad diagnose`, or `galahad.diagnose` in Python, with the same overrides."
)
NOTE = (
    "Each column counts the episodes that got at least that far with the last instruction that "
    "they were given. Intervals are 95 %, clustered by scene."
)


@cache
def got_to(stage: Stage) -> Test:
    """None for a row with no stage: after a command, or from a run older than the stages."""
    least = STAGES.index(stage)
    return lambda row: row.stage_reached and STAGES.index(row.stage_reached) >= least


def stage_rates(group: EpisodeGroup) -> dict[Stage, Rate]:
    """An episode whose switch never came still has a stage, so it is counted here."""
    tried = [entry.row for entry in group.entries]
    return {
        stage: group.rate_over([_outcome(row, got_to(stage)) for row in tried]) for stage in STEPS
    }


def _outcome(row: Row | None, test: Test) -> tuple[Scene, bool] | Reason:
    if row is None or row.status == "error":
        return "missing" if row is None else "error"
    found = test(row)
    return "no_value" if found is None else (row.scene, found)


def usual_stall(stages: Sequence[Stage]) -> str | None:
    """In words, where most of the episodes that didn't succeed ended. None if all succeeded."""
    short: list[Stage] = [stage for stage in stages if stage != "placed"]
    if not short:
        return None
    stage = max(STAGES, key=short.count)
    return f"in {short.count(stage)} of {len(stages)} episodes {STALLS[stage]}"


def stall_of(group: EpisodeGroup) -> str | None:
    """A sentence, if the policy hardly ever reaches any goal though nothing was done to hinder it.

    One that ignores a new instruction and completes the old one is run correctly.
    """
    rows = [entry.row for entry in group.entries if entry.row and entry.row.stage_reached]
    successes = sum(completed(row) or row.t_old_goal is not None for row in rows)
    if group.is_imported or group.plan.probe not in ("none", "usual"):
        return None
    if successes > NEAR_ZERO * len(rows):
        return None
    stall = usual_stall([row.stage_reached for row in rows if row.stage_reached])
    return stall and f"{group.plain_label} scores near zero: {stall}."


def stall_sentences(results: GroupedResults) -> list[str]:
    """One for each condition that stalls, and then what to do. Empty if none does."""
    stalls = [stall for group in results.overview if (stall := stall_of(group))]
    return [*stalls, ADVICE] if stalls else []


def tables(results: GroupedResults) -> list[Table]:
    """It is printed at the end of a run only if something stalls."""
    rates = (
        (group, list(stage_rates(group).values()))
        for group in results.overview
        if not group.is_imported
    )
    rows: list[list[Cell]] = [[group.title, *each] for group, each in rates if each[0].n]
    stalls = stall_sentences(results)
    title, columns = "How far the episodes got", ["condition", *STEPS]
    return [Table("stages", title, columns, rows, [NOTE, *stalls], detail=not stalls)]
