"""How far the replays of imported episodes bear out the outcomes that their authors report."""

from collections.abc import Iterable
from dataclasses import dataclass

from galahad.analysis.episodes import Entry
from galahad.records.schema import Row


@dataclass(frozen=True)
class Replays:
    imported: int
    """Scored episodes, with or without actions."""
    replayed: int
    agree: int
    successes: int
    """Of the replayed ones, those that are reported as successes."""
    same_step: int
    """Of those, the replays that first meet the goal at the last action of the record."""

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> "Replays":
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
