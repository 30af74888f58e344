"""The review log: a person's corrections to claims, kept apart from the rows that they correct."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from galahad.alignment.judgments import Judgment
from galahad.errors import InputError, describe, unknown
from galahad.records.files import reading
from galahad.records.schema import Record
from galahad.records.writer import as_lines, now

REVIEW_LOG = "review.jsonl"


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
    judgments: Sequence[Judgment], corrections: Sequence[Correction]
) -> tuple[list[Judgment], list[str]]:
    """The judgments with their reviewed claims, and the ids whose review fits no episode now."""
    claims = {(each.episode_id, each.checksum): each.claim for each in corrections}
    reviewed = [
        replace(each, reviewed_claim=claims.get((each.episode_id, each.checksum)))
        for each in judgments
    ]
    applied = {each.episode_id for each in reviewed if each.reviewed_claim is not None}
    return reviewed, sorted({each.episode_id for each in corrections} - applied)


def find_judgment(judgments: Sequence[Judgment], part: str) -> Judgment:
    """The one outcome whose id is, or contains, `part`."""
    outcomes = [each for each in judgments if each.status == "ok"]
    matches = [each for each in outcomes if each.episode_id == part]
    matches = matches or [each for each in outcomes if part in each.episode_id]
    if not matches:
        raise unknown("episode with an outcome", part, (each.episode_id for each in outcomes))
    if len(matches) > 1:
        examples = "; ".join(f"{each.episode_id} in {each.source}" for each in matches[:3])
        raise InputError(f"{part!r} fits {len(matches)} episodes, such as {examples}.")
    return matches[0]


def record_correction(judgment: Judgment, claim: bool, note: str, reviewer: str | None) -> Path:
    """Append to the log of the judgment's source, and return the log's path."""
    if judgment.success:
        raise InputError(
            f"{judgment.episode_id} is a benchmark success, which always counts as complete. "
            "A review changes a claim, never a verdict."
        )
    if not judgment.can_claim:
        raise InputError(f"{judgment.arm} can't claim completion, so there is no claim to review.")
    correction = Correction(
        episode_id=judgment.episode_id,
        checksum=judgment.checksum,
        claim_was=judgment.claim,
        claim=claim,
        note=note,
        reviewer=reviewer,
        time=now(),
    )
    path = log_path(judgment.source)
    try:
        with path.open("a+b") as log:
            log.seek(max(log.tell() - 1, 0))
            unended = log.read(1) not in (b"", b"\n")  # As an editor may leave it.
            log.write(b"\n" * unended + as_lines([correction]).encode())
    except OSError as error:
        raise InputError(f"{path} can't be written: {describe(error)}") from error
    return path
