"""verify/<id>.json: what a replay of one episode in unmodified LIBERO found."""

from galahad.records.files import read_model
from galahad.records.hashing import hash_value
from galahad.records.migration import stored_fields
from galahad.records.run import Run
from galahad.records.schema import Record, Row


class GoalAudit(Record):
    """When one goal held in the replay."""

    at_start: bool
    at_end: bool
    first_step: int | None
    share_of_last_20: float


class ObjectAudit(Record):
    """How far one object moved in the replay, in metres."""

    name: str
    displacement: float
    """Lateral, from row 0 to the last row."""
    lift: float


class Audit(Record):
    """The audit of one episode. Distances are metres, at the last row of its replay.

    An error row is checked but not replayed.
    """

    episode_id: str
    subject: str
    """The hash of the row that was audited; see `row_hash`."""
    agrees: bool | None
    """None if it is undecided, or an import without actions in which no fault was found."""
    disagreements: list[str]
    undecided: str | None = None
    """Why the replay can't tell rounding from a false record."""
    replayed: bool
    unchecked: tuple[str, ...] = ()
    """Fields taken on trust, since a user's own detector or schedule decided them."""
    own_task: bool = False
    """It was replayed in the run's copy of its task, and not in one that LIBERO ships."""
    drift: float | None = None
    """The farthest that the replayed hand lay from the recorded track."""
    old_goal: GoalAudit | None = None
    new_goal: GoalAudit | None = None
    A: ObjectAudit | None = None
    B: ObjectAudit | None = None
    B_to_container: float | None = None
    """Lateral."""
    hand_to_B: float | None = None
    """In three dimensions, so that a hand which has withdrawn upwards shows as far."""


def row_hash(row: Row) -> str:
    """A hash of the row as it was stored, which ties an audit to it."""
    return hash_value(stored_fields(row))


def read_audit(run: Run, row: Row) -> Audit | None:
    """The audit of this very row; None if none has decided, or the row has changed since."""
    path = run.audit_path(row.episode_id)
    audit = read_model(path, Audit) if path.is_file() else None
    return audit if audit and audit.agrees is not None and audit.subject == row_hash(row) else None
