"""Read a table of named columns from a CSV file, as people and spreadsheets save one."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from galahad import terminal
from galahad.errors import InputError, explain
from galahad.records.files import reading

MAX_MEGABYTES = 50
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
"""Rows: a title or notes may stand above the header."""


def _whole(value: Any) -> Any:
    """Spreadsheets write 3 as 3.0 or 3,00. In 3.000 the mark may group thousands, so it stays."""
    if isinstance(value, str) and (number := re.fullmatch(r"(\d+)[.,]0{1,2}", value.strip())):
        return number[1]
    if isinstance(value, str) and not value.strip().isdecimal():
        raise ValueError("Write a whole number, with no sign or separator")
    return value


WholeNumber = Annotated[int, BeforeValidator(_whole), Field(ge=0)]


class Entry(BaseModel):
    """A row of a user's file. Its fields are the columns."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, extra="forbid")
    expected: ClassVar[tuple[str, ...]] = ()
    """Columns that must be there, although their cells may be empty."""


def read_text(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_MEGABYTES * 1e6:
            raise InputError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(
                f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".'
            ) from error


def parse_entry[Model: Entry](values: Any, model: type[Model], place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}.") from error


def read_sheet[Model: Entry](path: Path, model: type[Model]) -> dict[str, Model]:
    """Each row by its place, such as "a.csv, line 3", less empty cells and other columns."""
    text = read_text(path)
    header, rows = _find_header(path, text, model)
    for name, count in Counter(header).items():
        if name in model.model_fields and count > 1:
            raise InputError(f"{path} has {count} columns named {name}.")

    if unread := [name for name in header if name and name not in model.model_fields]:
        terminal.stderr.print(f"{path}: not reading the column(s) {', '.join(unread)}.")

    entries = {}
    for place, cells in rows:
        if not any(cell.strip() for cell in cells) or _names(cells) == header:
            continue
        if any(cell.strip() for cell in cells[_width(header) :]):
            raise InputError(
                f"{place} has more cells than the header has names. "
                "Put double quotes around text that holds the separator."
            )
        named = zip(header, cells, strict=False)
        values = {name: cell for name, cell in named if name in model.model_fields and cell.strip()}
        entries[place] = parse_entry(values, model, place)
    if not entries:
        raise InputError(f"{path} has a header and no rows.")
    return entries


Rows = Iterator[tuple[str, list[str]]]


def _find_header(path: Path, text: str, model: type[Entry]) -> tuple[list[str], Rows]:
    """The first row that names every required column, and the rows below it."""
    required = [name for name, field in model.model_fields.items() if field.is_required()]
    required += model.expected
    fewest_missing = required
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter, strict=False)
        for index, (_, cells) in enumerate(islice(rows, HEADER_WITHIN)):
            missing = [name for name in required if name not in _names(cells)]
            if not missing:
                below = islice(_rows(path, text, delimiter, strict=True), index + 1, None)
                return _names(cells), below
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f"{path} has no column named {' or '.join(fewest_missing)}. "
        f"It needs a header row with: {', '.join(required)}."
    )


def _rows(path: Path, text: str, delimiter: str, strict: bool) -> Rows:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield f"{path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}, is not CSV: {error}. Check its quotes.") from error


def _names(cells: Iterable[str]) -> list[str]:
    return [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]


def _width(header: list[str]) -> int:
    """Spreadsheets pad a header with empty cells."""
    return max(index for index, name in enumerate(header) if name) + 1
