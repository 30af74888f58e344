"""Read another harness's episodes from a CSV file. docs/alignment.md lists the columns."""

import unicodedata
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from galahad.alignment.judgments import Judgment
from galahad.alignment.sheets import read_sheet
from galahad.errors import InputError
from galahad.records.hashing import hash_value
from galahad.tasks.sheets import SheetRow, WholeNumber

FLAGS = {
    **dict.fromkeys(("true", "yes", "t", "y", "1", "1.0", "1,0", "1.00", "1,00"), True),
    **dict.fromkeys(("1e+00", "1.00e+00", "1,00e+00"), True),
    **dict.fromkeys(("0e+00", "0.00e+00", "0,00e+00"), False),
    **dict.fromkeys(("false", "no", "f", "n", "0", "0.0", "0,0", "0.00", "0,00"), False),
    **dict.fromkeys(("na", "n/a", "nan", "null", "none", "-"), None),
}


def _flag(text: Any) -> bool | None:
    if str(text).strip().lower() not in FLAGS:
        raise ValueError("Write true or false, yes or no, or 1 or 0")
    return FLAGS[text.strip().lower()]


def _lower(text: Any) -> str:
    return str(text).strip().lower()


def _name(text: Any) -> str:
    """Names that look the same are the same, or one task would count as two."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split())


Flag = Annotated[bool | None, BeforeValidator(_flag)]
Name = Annotated[str, BeforeValidator(_name)]


class ImportedRow(SheetRow):
    expected: ClassVar = ("success", "claimed_complete")

    task: Name
    trial: WholeNumber
    success: Flag = None
    claimed_complete: Flag = None
    suite: Name = ""
    stage: WholeNumber = 0
    seed: WholeNumber = 0
    arm: Name = "imported"
    status: Annotated[Literal["ok", "error"], BeforeValidator(_lower)] = "ok"
    episode_id: str | None = None
    instruction: str | None = None
    clip: str | None = None

    @model_validator(mode="after")
    def _has_a_verdict(self) -> Self:
        if self.status == "ok" and self.success is None:
            raise ValueError("success is empty. If the attempt broke down, give it status=error")
        return self

    @property
    def name(self) -> str:
        parts = (self.arm, self.suite, self.task, f"t{self.trial}-seed{self.seed}-s{self.stage}")
        return self.episode_id or "-".join(filter(None, parts))


def read_imported(*paths: Path) -> list[Judgment]:
    """An arm can claim if it does so in any of the files, since each stage may have its own."""
    rows = [(path, row) for path in paths for row in _read_rows(path)]
    spellings: dict[str, str] = {}
    for path, row in rows:
        if (first := spellings.setdefault(row.arm.casefold(), row.arm)) != row.arm:
            raise InputError(
                f"{path}: the names {first!r} and {row.arm!r} differ only in case. "
                "Spell one name one way, or name two apart."
            )
    claiming = {row.arm for _, row in rows if row.claimed_complete is not None}
    return [
        Judgment(
            source=path,
            episode_id=row.name,
            arm=row.arm,
            stage=row.stage,
            suite=row.suite,
            task=row.task,
            trial=row.trial,
            variant=(row.seed,),
            status=row.status,
            can_claim=row.arm in claiming,
            success=row.success if row.status == "ok" else None,
            claim=row.claimed_complete,
            instruction=row.instruction,
            clip=path.parent / row.clip if row.clip else None,
            checksum=hash_value(row.model_dump(exclude={"clip"})),
        )
        for path, row in rows
    ]


def _read_rows(path: Path) -> list[ImportedRow]:
    """Merged cells are saved as one value and then blanks, which must not become the default."""
    rows = read_sheet(path, ImportedRow)
    for column in ("suite", "stage", "seed", "arm"):
        empty = [place for place, row in rows.items() if column not in row.model_fields_set]
        if 0 < len(empty) < len(rows):
            raise InputError(f"{empty[0]}: {column} is empty. Fill it in on every row, or on none.")
    return list(rows.values())
