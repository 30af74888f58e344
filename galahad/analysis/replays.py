"""How far the replays of imported episodes bear out the outcomes that their authors report."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from galahad.analysis.episodes import Entry
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Table
from galahad.records.schema import Row

NOTE = (
    "Rates use the reported outcome. A replay has no feedback, so another simulator version, "
    "fixture pose or processor can end it otherwise."
)


@dataclass(frozen=True)
class ReplayCounts:
    imported: int
    """Scored episodes, with or without actions."""
    replayed: int
    agree: int
    successes: int
    """Of the replayed ones, those that are reported as successes."""
    same_step: int
    """Of those, the replays that first meet the goal at the last action of the record."""

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "ReplayCounts":
        imported = [e.rated for e in entries if e.rated and e.rated.reported_success is not None]
        rows = [row for row in imported if row.has_trace]
        successes = [row for row in rows if row.reported_success]
        same_step = sum(steps_to_goal(row) == n_actions(row) for row in successes)
        return cls(len(imported), len(rows), sum(map(agrees, rows)), len(successes), same_step)

    def words(self) -> str:
        """Such as "our replay has the reported outcome in 7 of 8"; empty with no replay."""
        if not self.replayed:
            return ""
        lacking = self.imported - self.replayed
        rest = f" ({lacking} more came without actions)" if lacking else ""
        return f"our replay has the reported outcome in {self.agree} of {self.replayed}{rest}"

    def sentence(self) -> str:
        steps = (
            f" Of the {self.successes} reported successes, {self.same_step} end on the very same "
            "step."
        )
        return (
            self.words()
            and f"Of the imported episodes, {self.words()}.{steps * bool(self.successes)}"
        )


def agrees(row: Row) -> bool:
    return bool(row.success_old_goal) == row.reported_success


def steps_to_goal(row: Row) -> int | None:
    return None if row.t_old_goal is None else row.t_old_goal + 1


def n_actions(row: Row) -> int:
    """How many actions came with a replayed episode."""
    return int((row.model_extra or {}).get("n_actions") or 0)


def tables(results: GroupedResults) -> list[Table]:
    counts = ((group, ReplayCounts.of(group.entries)) for group in results.overview)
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
