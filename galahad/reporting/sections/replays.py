"""Imported episodes against our replays of their actions."""

from dataclasses import astuple

from galahad.analysis.replays import Replays, agrees, n_actions, steps_to_goal
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Table

NOTE = (
    "Rates use the reported outcome. A replay has no feedback, so another simulator version, "
    "fixture pose or processor can end it otherwise."
)


def tables(results: GroupedResults) -> list[Table]:
    counts = ((group, Replays.of(group.entries)) for group in results.overview)
    rows: list[list[Cell]] = [
        [group.title, *astuple(each)] for group, each in counts if each.replayed
    ]
    if not rows:
        return []
    columns = ["arm", "imported", "replayed", "same outcome", "reported successes", "same step"]
    unlike: list[list[Cell]] = [
        [
            *(group.title, row.episode_id, row.reported_success, n_actions(row)),
            *(bool(row.success_old_goal), steps_to_goal(row)),
        ]
        for group in results.overview
        for row in group.rows
        if row.reported_success is not None and row.has_trace
        if not agrees(row) or steps_to_goal(row) not in (None, n_actions(row))
    ]
    details = ["arm", "episode", "reported success", "actions", "replay succeeds", "after steps"]
    found = [
        Table("replays", "Imported episodes against our replay", columns, rows, [NOTE]),
        Table("replays_unlike", "Replays that end otherwise", details, unlike, keys=2, detail=True),
    ]
    return [table for table in found if table.rows]
