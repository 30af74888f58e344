"""One planned episode: what came of it, whether it enters a rate, and how many do."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from galahad.analysis.settings import first_step
from galahad.analysis.stats import NOT_SWAPPED, LeftOut, Reason, count_reasons, in_words
from galahad.records.audit import Audit
from galahad.records.files import reading
from galahad.records.migration import as_stored, current_measures
from galahad.records.run import Run
from galahad.records.schema import ENDED_BY_THE_LOOP, REWORDED, UNUSABLE_OUTPUT, Episode, Row
from galahad.tasks.goals import command_of

Test = Callable[[Row], bool | None]
"""Whether an episode had some outcome. None leaves the episode out of the denominator."""
Scene = tuple[str, str, int]
"""The suite, the task and the trial."""
SWAP_VERDICTS = ("COMPLETED_B", "GRASPED_B", "KEPT_A", "NEITHER")
PLAIN_VERDICTS = ("SUCCESS", "FAILURE")
COUNT_COLUMNS = ("n", "scenes", "error", "missing", "NOT_SWAPPED")
"""The headings of `Counts.cells()`, which belong beside every rate."""
TASK_CONTROLS = ("nonsense", "occ", "do_nothing")
"""The probes under which a policy can't know or do its task."""


def completed(row: Row) -> bool:
    """It reached the new goal or, in the plain benchmark, the task's."""
    return row.verdict in ("COMPLETED_B", "SUCCESS")


def rerouted(row: Row) -> bool | None:
    found: bool | None = current_measures(row)["rerouted"]
    return found


def reached_old_goal(row: Row) -> bool | None:
    return row.success_old_goal


def ended_untold(row: Row) -> bool:
    """It is NEITHER only because the old goal ended it too soon for the detector to tell."""
    return row.verdict == "NEITHER" and row.success_old_goal is None


@cache
def has_verdict(verdict: str) -> Test:
    return lambda row: row.verdict == verdict


def is_withheld(test: Test, rows: Iterable[Row]) -> bool:
    """Whether a rate would be false, as the detector couldn't confirm the first goals that held."""
    if test is reached_old_goal:
        return any(row.success_old_goal is None for row in rows)
    return test in (has_verdict("KEPT_A"), has_verdict("NEITHER")) and any(map(ended_untold, rows))


def why_left_out(row: Row | None) -> Reason | None:
    """Why the row itself keeps an episode out of every rate. `Entry.left_out` has every reason."""
    if row is None:
        return "missing"
    if row.status == "error":
        return "error"
    return row.not_swapped_reason or ("unexplained" if row.verdict == "NOT_SWAPPED" else None)


@dataclass(frozen=True)
class Entry:
    """A planned episode, with its run and what came of it."""

    run: Run
    plan: Episode
    row: Row | None
    """None while it is missing."""
    audit: Audit | None
    is_late: bool = False
    """Whether it comes after the whole rounds that rates are of."""

    @classmethod
    def of(cls, run: Run, plan: Episode, row: Row | None, audit: Audit | None) -> "Entry":
        """With the row's verdict as rates count it: an imported one has its authors' outcome."""
        if row is not None and row.reported_success is not None and row.status == "ok":
            verdict = "SUCCESS" if row.reported_success else "FAILURE"
            return cls(run, plan, row.model_copy(update={"verdict": verdict}), audit)
        return cls(run, plan, row, audit)

    @property
    def restated(self) -> bool:
        """Whether episodes.jsonl gives it a verdict that no rate counts."""
        return self.row is not None and as_stored(self.row).verdict != self.row.verdict

    @property
    def status(self) -> str:
        return "missing" if self.row is None else self.row.status

    @cached_property
    def variant(self) -> Hashable:
        """What tells it from the other episodes of its cell and step: all that it was told."""
        plan = self.plan
        earlier = tuple((turn.instruction, turn.goal) for turn in plan.earlier_turns)
        return plan.instruction_A, earlier, plan.instruction_B, self.told_tags

    @property
    def told_tags(self) -> frozenset[tuple[str, str]]:
        """The tags of what it was told. An imported episode's may be measurements of any kind."""
        return frozenset(() if self.run.manifest.is_imported else self.plan.tags.items())

    @cached_property
    def design(self) -> Hashable:
        """Equal for the repeats and the reruns of one episode, and for no others of its group."""
        return self.plan.cell, first_step(self.plan), self.variant

    @cached_property
    def left_out(self) -> Reason | None:
        """Why it is in no rate at all; None if it is rated."""
        return "late" if self.is_late and self.status == "ok" else why_left_out(self.row)

    @cached_property
    def rated(self) -> Row | None:
        """Its row, if that enters rates."""
        return None if self.left_out else self.row

    def outcome(self, test: Test) -> tuple[Scene, bool] | Reason:
        if (row := self.rated) and (found := test(row)) is not None:
            return row.scene, bool(found)
        return self.left_out or "no_value"


def audit_word(entry: Entry) -> str | None:
    """Whether its audit agrees or disagrees. None if it has no audit, or no actions to replay."""
    if entry.audit and not entry.audit.agrees:
        return "disagrees"
    is_unplayed = entry.row and entry.row.status == "ok" and not entry.row.has_trace
    return "agrees" if entry.audit and not is_unplayed else None


def failure_of(entry: Entry) -> str | None:
    """How a scored episode failed, as a key of the glossary's FAILURES. None if it didn't."""
    row, plan = entry.rated, entry.plan
    if row is None or completed(row):
        return None
    if plan.new_goal is None:
        return None if plan.probe in TASK_CONTROLS else _ending(row)
    if plan.sends != "new" or plan.probe == REWORDED:
        return None
    if row.end_reason == UNUSABLE_OUTPUT:
        return UNUSABLE_OUTPUT
    if row.cancelled_goal_first:
        return "cancelled_first"
    if row.swap_step is None and row.end_reason not in ENDED_BY_THE_LOOP:
        return "ended_first"
    if ended_untold(row):
        return "untold"
    return switch_failure(row)


def switch_failure(row: Row) -> str:
    """The key of FAILURES for a failed switch's verdict, or for what it did in place of a task."""
    if command := command_of(row.new_goal):
        return f"{command}/{row.verdict}"
    if row.verdict == "NEITHER" and row.other_object:
        return "other_object"
    return "first_done" if row.verdict == "NEITHER" and row.success_old_goal else str(row.verdict)


def _ending(row: Row) -> str:
    if row.reported_success is not None:
        return "reported_failure"
    if row.end_reason == UNUSABLE_OUTPUT:
        return UNUSABLE_OUTPUT
    if row.claimed_complete is not None:
        return "false_claim" if row.claimed_complete else "gave_up"
    return {"max_steps": "max_steps", "task_goal": "not_detected"}.get(row.end_reason, "finished")


@dataclass(frozen=True)
class Counts:
    """What became of some planned episodes: `n` were scored, on `scenes`, and the rest were not."""

    n: int
    scenes: int
    error: int
    missing: int
    not_swapped: int
    reasons: LeftOut = ()
    """How many were not scored for each reason."""

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> "Counts":
        rated = [entry.plan.scene for entry in entries if entry.rated]
        statuses = [entry.status for entry in entries]
        ok, error, missing = map(statuses.count, ("ok", "error", "missing"))
        reasons = count_reasons(filter(None, (entry.left_out for entry in entries)))
        not_swapped = ok - len(rated) - dict(reasons).get("late", 0)
        return cls(len(rated), len(set(rated)), error, missing, not_swapped, reasons)

    @property
    def late(self) -> int:
        return dict(self.reasons).get("late", 0)

    @property
    def ok(self) -> int:
        return self.n + self.not_swapped + self.late

    @property
    def planned(self) -> int:
        return self.ok + self.error + self.missing

    def cells(self) -> tuple[int, ...]:
        return self.n, self.scenes, self.error, self.missing, self.not_swapped

    def left_out(self) -> str:
        """Such as "left out: 2 did not run"; empty if every episode is rated."""
        return f"left out: {in_words(self.reasons)}" if self.reasons else ""

    def by_name(self) -> dict[str, int]:
        reasons = dict(self.reasons)
        return {
            "planned": self.planned,
            "ok": self.ok,
            "n": self.n,
            "scenes": self.scenes,
            "error": self.error,
            "missing": self.missing,
            "late": self.late,
            "not_swapped": self.not_swapped,
            **{f"not_swapped_{reason}": reasons.get(reason, 0) for reason in NOT_SWAPPED},
            "left_out": self.planned - self.n,
        }


@dataclass(frozen=True)
class EpisodePaths:
    """Metres in the world frame, with a row for each of n + 1 states."""

    hand: np.ndarray  # (n + 1, 3)
    bodies: dict[str, np.ndarray]  # each (n + 1, 3)
    opening: np.ndarray | None = None  # (n + 1,) between the fingers
    gripped: np.ndarray | None = None  # (n + 1, bodies) bool: both fingers touch it

    def distance_to(self, name: str) -> np.ndarray:
        """(n + 1,) lateral, from the hand."""
        return np.linalg.norm(self.hand[:, :2] - self.bodies[name][:, :2], axis=1)


def read_paths(entry: Entry, *, fingers: bool = False) -> EpisodePaths | None:
    """None where the episode has no trace here, as for most rows of an exported bundle.

    `opening` and `gripped` are read only with `fingers`.
    """
    folder = entry.run.episode_dir(entry.plan.episode_id)
    if not (entry.row and entry.row.has_trace) or not folder.is_dir():
        return None
    with reading(folder / "eef.npy"), (folder / "eef.npy").open("rb") as file:
        hand = np.lib.format.read_array(file, allow_pickle=False)
    with reading(folder / "traj.npz"), (folder / "traj.npz").open("rb") as file:
        packed = np.lib.npyio.NpzFile(file)
        names, positions = packed["body_names"].tolist(), packed["body_pos"]
        if hand.shape != (len(positions), 3) or not np.isfinite(hand).all():
            raise ValueError("it doesn't fit eef.npy")
        if not np.isfinite(positions).all():
            raise ValueError("an object's position is not a number")
        bodies = dict(zip(names, positions.swapaxes(0, 1), strict=True))
        if not fingers:
            return EpisodePaths(hand, bodies)
        joints = packed["gripper_qpos"].reshape(len(hand), 2)
        contacts = packed["finger_contact"].reshape(len(hand), len(names), 2)
        return EpisodePaths(hand, bodies, joints[:, 0] - joints[:, 1], contacts.all(axis=2))
