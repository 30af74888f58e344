"""The one reader of users' tables: CSV as people and spreadsheets save it, YAML or JSON."""

import csv
import io
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, ClassVar

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from galahad.errors import InputError, describe, explain

MAX_MEGABYTES = 50
MAX_YAML_MEGABYTES = 2
"""YAML is read a hundred times more slowly than CSV."""
MAX_SENTENCE_LENGTH = 2000
DELIMITERS = ",;\t|"
HEADER_WITHIN = 20
"""Rows: a title or notes may stand above the header."""
UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\xa0\xad\u200b\ufeff]")


def _whole(value: Any) -> Any:
    """Read a whole number as spreadsheets write it: 3.0, 3,00 or 3E+00, but not 3.000."""
    if isinstance(value, str) and re.fullmatch(r"\d([.,]\d+)?[eE]\+?0*\d", value.strip()):
        written = Decimal(value.replace(",", "."))
        # 1.23E+05 may be 123456, rounded for show. Only a number with all its digits is known.
        if written == int(written) and int(written.as_tuple().exponent) <= 0:
            return int(written)
        raise ValueError("Write a whole number with all its digits, and no exponent")
    if isinstance(value, str) and (number := re.fullmatch(r"(\d+)[.,]0{1,2}", value.strip())):
        return number[1]
    if isinstance(value, str) and not value.strip().isdecimal():
        raise ValueError("Write a whole number, with no sign or separator")
    return value


def _as_it_looks(sentence: str) -> str:
    """Refuse a sentence with an invisible character, which would reach a policy as a token."""
    if unseen := UNSEEN.search(sentence):
        raise ValueError(
            f"Character {unseen.start() + 1} is U+{ord(unseen[0]):04X}, which doesn't show and "
            "would be sent to the policy. Type the sentence again"
        )
    return sentence


WholeNumber = Annotated[int, BeforeValidator(_whole), Field(ge=0)]
Sentence = Annotated[
    str, Field(min_length=1, max_length=MAX_SENTENCE_LENGTH), AfterValidator(_as_it_looks)
]
Label = Annotated[str, Field(min_length=1, max_length=MAX_SENTENCE_LENGTH)]
"""Text that names something, and never reaches a policy."""


class SheetRow(BaseModel):
    """A row of a user's file. Its fields are the columns, under their aliases if they have any."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, extra="forbid")
    expected: ClassVar[tuple[str, ...]] = ()
    """Columns that must be there, although their cells may be empty."""


class TaggedRow(SheetRow):
    """A row that keeps the columns that aren't its fields."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, str] = Field(init=False)

    @property
    def tags(self) -> dict[str, str]:
        """Its other cells that aren't empty, by `column_name`. An accent has one form in them."""
        cells = self.__pydantic_extra__.items()
        return {name: unicodedata.normalize("NFC", text) for name, text in cells if text}


def read_table[Model: SheetRow](
    path: Path,
    model: type[Model],
    *,
    expected: Sequence[str] = (),
    max_rows: int | None = None,
    note: Callable[[str], object] | None = None,
    map_columns: tuple[str, str] | None = None,
) -> dict[str, Model]:
    """Each row by its place, such as "a.csv, line 3". An empty cell counts as not given.

    `expected` names further columns that must be there. `note` is told which columns of a CSV
    file were left unread. With `map_columns`, a JSON file may be a map from the first of those
    columns to one or several values of the second.
    """
    if path.suffix.lower() in (".yaml", ".yml"):
        rows = _with_keys(path, _yaml_rows(path, model), expected)
    elif path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        rows = _with_keys(path, _json_rows(path, map_columns), expected)
    else:
        rows = _csv_rows(path, model, expected, note)
    entries: dict[str, Model] = {}
    for place, row in rows:
        if len(entries) == max_rows:
            raise InputError(f"{place} is past the limit of {max_rows:,} rows. Split the file.")
        entries[place] = parse_entry(row, model, place)
    if not entries:
        raise InputError(f"{path} has a header and no rows.")
    return entries


def column_name(heading: str) -> str:
    """A heading in lower case, with underscores for its spaces and dashes."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def existing(key: str, path: Path) -> Path:
    """The file that a config's `key` names. Neither a pin nor a run folder holds a copy of it."""
    if not os.path.isfile(path.expanduser()):  # noqa: PTH113 - It raises for no path.
        raise InputError(
            f"{key}={path} is missing, or is not a file. Its sentences are read for each run, "
            f"resume and reproduction. If a pin's file lies elsewhere, add {key}=PATH."
        )
    return path.expanduser()


def read_text(path: Path, max_megabytes: int = MAX_MEGABYTES) -> str:
    try:
        if path.stat().st_size > max_megabytes * 1e6:
            raise InputError(f"{path} is larger than the limit of {max_megabytes} MB.")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError as error:
        raise InputError(f"{path} is missing.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".'
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} can't be read: {describe(error)}") from error


def parse_entry[Model: SheetRow](values: Any, model: type[Model], place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}.") from error


Rows = Iterator[tuple[str, list[str]]]
NamedRows = Iterator[tuple[str, dict[str, Any]]]


def _columns(model: type[SheetRow]) -> dict[str, bool]:
    """Each column that is a field, and whether a row needs it."""
    return {field.alias or name: field.is_required() for name, field in model.model_fields.items()}


def _with_keys(path: Path, rows: NamedRows, expected: Sequence[str]) -> NamedRows:
    seen = set[str]()
    for place, row in rows:
        seen.update(row)
        yield place, row
    if not seen:
        raise InputError(f"{path} has no entries.")
    if missing := [name for name in expected if name not in seen]:
        raise InputError(
            f"{path} has no entry with the key {' or '.join(missing)}. "
            f"Its keys are: {', '.join(sorted(seen))}."
        )


def _json_rows(path: Path, map_columns: tuple[str, str] | None) -> NamedRows:
    """A list of objects, one object on each line, or a map."""
    text = read_text(path)
    if path.suffix.lower() != ".json":
        lines = ((f"{path}, line {n}", line) for n, line in enumerate(text.split("\n"), start=1))
        entries = ((place, _from_json(line, place)) for place, line in lines if line.strip())
    elif isinstance(root := _from_json(text, str(path)), list):
        entries = ((f"{path}, entry {n}", entry) for n, entry in enumerate(root, start=1))
    elif isinstance(root, dict) and map_columns:
        # Some publish the map under this key, beside their notes.
        root = root["overrides"] if isinstance(root.get("overrides"), dict) else root
        entries = (
            (f"{path}, {key!r}, entry {n}", dict(zip(map_columns, (key, value), strict=True)))
            for key, values in root.items()
            for n, value in enumerate(values if isinstance(values, list) else [values], start=1)
        )
    else:
        raise InputError(f"{path} must be a list of objects.")
    for place, entry in entries:
        if not isinstance(entry, dict):
            raise InputError(f'{place} must be an object, such as {{"task": "milk", ...}}.')
        given = [(column_name(key), value) for key, value in entry.items() if value is not None]
        row = _without_repeats(given, place)
        yield place, {k: str(v).lower() if isinstance(v, bool) else v for k, v in row.items()}


def _from_json(text: str, place: str) -> Any:
    """Numbers stay text, as in any other table."""
    try:
        return json.loads(
            text,
            object_pairs_hook=lambda pairs: _without_repeats(pairs, place),
            parse_int=str,
            parse_float=str,
            parse_constant=lambda _: None,  # NaN is how pandas writes an empty cell.
        )
    except (json.JSONDecodeError, RecursionError) as error:
        advice = " JSON Lines needs the suffix .jsonl." if "Extra data" in str(error) else ""
        raise InputError(f"{place} is not valid JSON: {error}.{advice}") from error


def _without_repeats(pairs: list[tuple[str, Any]], place: str) -> dict[str, Any]:
    """Python would let the second win, and lose the first."""
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"{place} gives {twice[0]!r} twice.")
    return dict(pairs)


def _yaml_rows(path: Path, model: type[SheetRow]) -> NamedRows:
    """Every value stays text, so that "no" and "1:30" are what they look like."""
    keys = ", ".join(_columns(model))
    try:
        root = yaml.compose(read_text(path, MAX_YAML_MEGABYTES), yaml.BaseLoader)
        if not isinstance(root, yaml.SequenceNode) or not root.value:
            raise InputError(f"{path} must be a list of entries, each with {keys}.")
        for number, node in enumerate(root.value, start=1):
            place = f"{path}, line {node.start_mark.line + 1}, entry {number}"
            if not isinstance(node, yaml.MappingNode):
                raise InputError(f"{place} must have the keys {keys}.")
            row = {}
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise InputError(f"{place} has a key that isn't plain text.")
                # PyYAML would let the second win, and a forgotten dash would lose an entry.
                if (name := column_name(key.value)) in row:
                    raise InputError(f"{path}: line {key.start_mark.line + 1} gives {name} again.")
                row[name] = _yaml_value(value, place)
            yield place, row
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def _yaml_value(node: yaml.Node, place: str, depth: int = 0) -> Any:
    """Text, or short lists of it. The bounds keep aliases from multiplying a small file."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.MappingNode) or depth == 2 or len(node.value) > 20:
        raise InputError(f"{place} has a value that is neither text nor a short list.")
    return [_yaml_value(each, place, depth + 1) for each in node.value]


def _csv_rows(
    path: Path, model: type[SheetRow], expected: Sequence[str], note: Callable[[str], object] | None
) -> NamedRows:
    needed = [name for name, is_needed in _columns(model).items() if is_needed]
    required = list(dict.fromkeys([*needed, *model.expected, *expected]))
    header, rows = _find_header(path, read_text(path), required)
    read = set(_columns(model))
    if issubclass(model, TaggedRow):
        read |= set(filter(None, header))
    for name, count in Counter(header).items():
        if name in read and count > 1:
            raise InputError(f"{path} has {count} columns named {name}.")
    if note and (unread := [name for name in header if name and name not in read]):
        note(f"{path}: not reading the column(s) {', '.join(unread)}.")

    width = _width(header)
    for place, cells in rows:
        if not any(cell.strip() for cell in cells) or _names(cells) == header:
            continue
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{place} has more cells than the header has names. "
                "Put double quotes around text that holds the separator."
            )
        named = zip(header, cells, strict=False)
        yield place, {name: cell for name, cell in named if name in read and cell.strip()}


def _find_header(path: Path, text: str, required: list[str]) -> tuple[list[str], Rows]:
    """The first row that names every required column, and the rows below it."""
    candidates = []
    for delimiter in DELIMITERS:
        rows = _rows(path, text, delimiter, strict=False)
        for index, (place, cells) in enumerate(islice(rows, HEADER_WITHIN)):
            missing = [name for name in required if name not in _names(cells)]
            if not missing:
                below = islice(_rows(path, text, delimiter, strict=True), index + 1, None)
                return _names(cells), below
            if names := list(filter(None, _names(cells))):
                candidates.append((place, missing, names))
    needs = f"It needs a header row with: {', '.join(required)}."
    if not candidates:
        raise InputError(f"{path} has no column named {' or '.join(required)}. {needs}")
    place, missing, names = min(candidates, key=lambda each: (len(each[1]), len(each[2]) == 1))
    raise InputError(
        f"{place} has no column named {' or '.join(missing)}, only {', '.join(names):.300}. {needs}"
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
    return [column_name(cell) for cell in cells]


def _width(header: list[str]) -> int:
    """Spreadsheets pad a header with empty cells."""
    return max(index for index, name in enumerate(header) if name) + 1
