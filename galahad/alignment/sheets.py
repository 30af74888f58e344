"""Read a table whose other columns have no use, and say which those are."""

from pathlib import Path

from galahad import terminal
from galahad.tasks.sheets import SheetRow, read_table


def read_sheet[Model: SheetRow](path: Path, model: type[Model]) -> dict[str, Model]:
    return read_table(path, model, note=terminal.stderr.print)
