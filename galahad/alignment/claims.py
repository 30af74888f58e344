"""What the policy claimed of an episode and what the benchmark found, with a person's corrections.

Corrections are in a log of their own, apart from the rows that they correct.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from galahad.errors import InputError, describe, unknown
from galahad.records.files import reading
from galahad.records.schema import Record
from galahad.records.writer import as_lines, now

REVIEW_LOG = "review.jsonl"


@dataclass(frozen=True)
class ClaimRecord:
    """One attempt at an episode."""

    source: Path
    """The run folder or CSV file."""
    episode_id: str
    arm: str
    stage: int
    suite: str
    task: str
    trial: int
    variant: tuple[object, ...]
    """What else tells a scene's episodes apart, such as the seed."""
    status: Literal["ok", "error", "missing"]
    can_claim: bool
    success: bool | None = None
    """By the benchmark's own predicates."""
    claim: bool | None = None
    reviewed_claim: bool | None = None
    """What a person holds the claim should be; None if nobody has looked."""
    instruction: str | None = None
    clip: Path | None = None
    checksum: str = ""
    is_sequential: bool = False
    """Whether its run was free to stop early."""
    """What a review is bound to."""

    @property
    def task_key(self) -> tuple[str, str]:
        return self.suite, self.task

    @property
    def scene(self) -> tuple[str, str, int]:
        return self.suite, self.task, self.trial

    @property
    def slot(self) -> tuple[object, ...]:
        """What stages are paired on."""
        return self.scene, self.variant

    def claimed_failure(self, reviewed: bool = False) -> bool:
        """Whether it was claimed complete and judged a failure."""
        corrected = reviewed and self.reviewed_claim is not None
        return self.success is False and bool(self.reviewed_claim if corrected else self.claim)


class Correction(Record):
    """One line of the log. An episode's last line counts."""

    episode_id: str
    checksum: str
    claim_was: bool | None
    claim: bool
    note: str
    reviewer: str | None
    time: str


def log_path(source: Path) -> Path:
    """In a run folder, or beside a CSV file."""
    return source / REVIEW_LOG if source.is_dir() else Path(f"{source}.{REVIEW_LOG}")


def read_log(source: Path) -> list[Correction]:
    path = log_path(source)
    if not path.exists():
        return []
    with reading(path):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    corrections = []
    for number, line in enumerate(lines, start=1):
        if line.strip():
            with reading(f"{path}, line {number},"):
                corrections.append(Correction.model_validate_json(line))
    return corrections


def apply_log(
    records: Sequence[ClaimRecord], corrections: Sequence[Correction]
) -> tuple[list[ClaimRecord], list[str]]:
    """The records with their reviewed claims, and the ids whose review fits no episode now."""
    claims = {(each.episode_id, each.checksum): each.claim for each in corrections}
    reviewed = [
        replace(each, reviewed_claim=claims.get((each.episode_id, each.checksum)))
        for each in records
    ]
    applied = {each.episode_id for each in reviewed if each.reviewed_claim is not None}
    return reviewed, sorted({each.episode_id for each in corrections} - applied)


def find_record(records: Sequence[ClaimRecord], part: str) -> ClaimRecord:
    """The one outcome whose id is, or contains, `part`."""
    outcomes = [each for each in records if each.status == "ok"]
    matches = [each for each in outcomes if each.episode_id == part]
    matches = matches or [each for each in outcomes if part in each.episode_id]
    if not matches:
        raise unknown("episode with an outcome", part, (each.episode_id for each in outcomes))
    if len(matches) > 1:
        examples = "; ".join(f"{each.episode_id} in {each.source}" for each in matches[:3])
        raise InputError(f"{part!r} fits {len(matches)} episodes, such as {examples}.")
    return matches[0]


def record_correction(record: ClaimRecord, claim: bool, note: str, reviewer: str | None) -> Path:
    """Append to the log of the record's source, and return the log's path."""
    if record.success:
        raise InputError(
            f"{record.episode_id} is a benchmark success, which always counts as complete. "
            "A review changes a claim, never a verdict."
        )
    if not record.can_claim:
        raise InputError(f"{record.arm} can't claim completion, so there is no claim to review.")
    correction = Correction(
        episode_id=record.episode_id,
        checksum=record.checksum,
        claim_was=record.claim,
        claim=claim,
        note=note,
        reviewer=reviewer,
        time=now(),
    )
    path = log_path(record.source)
    try:
        with path.open("a+b") as log:
            log.seek(max(log.tell() - 1, 0))
            unended = log.read(1) not in (b"", b"\n")  # As an editor may leave it.
            log.write(b"\n" * unended + as_lines([correction]).encode())
    except OSError as error:
        raise InputError(f"{path} can't be written: {describe(error)}") from error
    return path
