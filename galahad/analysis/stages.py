"""How far episodes got, what they picked up instead, and where a policy near zero stalls."""

from collections import Counter
from collections.abc import Iterable, Sequence

from galahad.analysis.episodes import Entry, Scene, completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate, Reason
from galahad.analysis.table import Cell, Table
from galahad.records.migration import has_former_measures
from galahad.records.schema import STAGES, Row, Stage
from galahad.records.words import FAILURES, body_label, stall_words
from galahad.tasks.goals import Goal, moves_of

OBJECT_STEPS: tuple[Stage, ...] = STAGES[1:-1]
"""Every episode gets as far as `still`."""
FIXTURE_STEPS: tuple[Stage, ...] = ("moved", "touched", "operated")
"""The stages of a goal that only opens, closes or turns something."""
NEAR_ZERO = 0.1
MAX_OBJECTS_NAMED = 3
ADVICE = (
    "A mismatch in the images, the state or the actions can cause this. To look for one, run "
    "`galahad diagnose`, or `galahad.diagnose` in Python, with the same overrides."
)
NOTE = (
    "Each column counts the episodes in which that was seen, for the last instruction that they "
    "were given, so a grasp made for an earlier one doesn't count. Intervals are 95 %, clustered "
    "by scene."
)


def _is_switched(row: Row) -> bool:
    return row.swap_step is not None and row.schedule not in ("hold", "placebo")


def _goal_of(row: Row) -> Goal:
    """The one that its stages are about."""
    return row.new_goal if row.new_goal and _is_switched(row) else row.old_goal


def _stage_rates(group: EpisodeGroup, steps: Sequence[Stage]) -> list[Rate]:
    """Over the episodes whose goal has these steps, also if their switch never came."""

    def steps_of(entry: Entry) -> Sequence[Stage]:
        goal = _goal_of(entry.row) if entry.row else entry.plan.new_goal or entry.plan.old_goal
        return OBJECT_STEPS if moves_of(goal) else FIXTURE_STEPS

    tried = [entry for entry in group.entries if steps_of(entry) == steps]
    return [group.rate_over([_outcome(entry, stage) for entry in tried]) for stage in steps]


def _outcome(entry: Entry, stage: Stage) -> tuple[Scene, bool] | Reason:
    if (row := entry.row) is None or row.status == "error" or entry.is_late:
        return str(entry.left_out)
    return (row.scene, stage in row.stages_seen) if row.stages_seen else "no_value"


def stall_in(row: Row) -> str | None:
    """In words, how far it got. None if its goal held, or it has no stages."""
    if not row.stages_seen:
        return None
    return stall_words(row.stages_seen[-1], _goal_of(row), switched=_is_switched(row))


def usual_stall(stalls: Sequence[str | None]) -> str | None:
    """The commonest of some episodes' stalls, with its count. None if they have none."""
    for stall, count in Counter(sorted(filter(None, stalls))).most_common(1):
        return f"in {count} of {len(stalls)} episodes {stall}"
    return None


def wrong_objects(rows: Iterable[Row], limit: int | None = MAX_OBJECTS_NAMED) -> str:
    """Such as "butter in 2, ketchup in 1", the commonest first. Empty if none was picked up."""
    counts = Counter(sorted(body_label(row.other_object) for row in rows if row.other_object))
    named = [f"{name} in {count}" for name, count in counts.most_common(limit)]
    return ", ".join(named + ["and more"] * (len(counts) > len(named)))


def stall_of(group: EpisodeGroup) -> str | None:
    """A sentence, if the policy hardly ever reaches any goal though nothing was done to hinder it.

    One that ignores a new instruction and completes the old one is run correctly.
    """
    rows = [entry.row for entry in group.entries if entry.row and entry.row.stages_seen]
    successes = sum(completed(row) or row.t_old_goal is not None for row in rows)
    if group.is_imported or group.hindrance or group.plan.probe not in ("none", "usual"):
        return None
    if successes > NEAR_ZERO * len(rows):
        return None
    stall = usual_stall([stall_in(row) for row in rows])
    if stall and (wrong := sum(bool(row.other_object) for row in rows)):
        stall += f". In {wrong} of the {len(rows)} it {FAILURES['other_object'].words}"
    return stall and f"{group.plain_label} scores near zero: {stall}."


def advice_for(stalled: Iterable[EpisodeGroup]) -> list[str]:
    """What to do about these groups. Scripts, agents and harnesses learned from no data set."""
    traits = (run.manifest.traits for group in stalled for run in group.runs)
    return [ADVICE] * any(not (each.scripted or each.libero_actions) for each in traits)


def stall_sentences(results: GroupedResults) -> list[str]:
    """One for each condition that stalls, and then what to do. Empty if none does."""
    stalls = {group: stall for group in results.overview if (stall := stall_of(group))}
    return [*stalls.values(), *advice_for(stalls)]


def tables(results: GroupedResults) -> list[Table]:
    """The stages are printed at the end of a run only if something stalls."""
    found, stalls = [], stall_sentences(results)
    for name, title, steps in (
        ("stages", "How far the episodes got", OBJECT_STEPS),
        ("fixture_stages", "How far they got with opening, closing or turning", FIXTURE_STEPS),
    ):
        rates = ((g, _stage_rates(g, steps)) for g in results.overview if not g.is_imported)
        rows: list[list[Cell]] = [[group.title, *each] for group, each in rates if each[0].n]
        notes = [NOTE, *stalls]
        found.append(Table(name, title, ["condition", *steps], rows, notes, detail=not stalls))
        stalls = [] if rows else stalls
    return [*found, _wrong_object_table(results)]


def _wrong_object_table(results: GroupedResults) -> Table:
    def took_one(row: Row) -> bool | None:
        return bool(row.other_object) if row.has_trace and not has_former_measures(row) else None

    rows: list[list[Cell]] = [
        [group.title, group.rate(took_one), objects]
        for group in results.overview
        if (objects := wrong_objects(group.rows, limit=None))
    ]
    columns = ["condition", FAILURES["other_object"].words, "objects"]
    note = "Of the scored episodes, whether or not they failed. Intervals are 95 %, by scene."
    title = "Objects that were picked up, and that no instruction named"
    return Table("wrong_objects", title, columns, rows, [note], detail=True)
