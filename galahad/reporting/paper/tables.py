"""Any table of a report as a LaTeX float."""

import re

from galahad.analysis.table import WHY_LEFT_OUT, Cell, Table, lines_of
from galahad.reporting.paper.latex import latex_text, width_of
from galahad.reporting.paper.layout import PAGE, Column, Panel, floats
from galahad.reporting.paper.notes import Notes
from galahad.reporting.sentences import capitalised

MAX_ROWS = 200
"""LaTeX can hold only so many floats at a time, and a longer table is one for the CSV file."""
LONG_NAME = 130  # Points.


def to_latex(table: Table) -> str:
    """It needs the booktabs package. Its type is never shrunk; see `layout.floats`."""
    table, notes = table.head(MAX_ROWS).explained(), Notes()
    caption = notes.marked(f"{table.title}.")
    columns, below = [], []
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        if name == WHY_LEFT_OUT:
            below = [latex_text(f"Left out: {why}.") if why else "" for why in cells]
        else:
            heading = latex_text(name if name.startswith("p ") else capitalised(name))
            columns.append(Column(heading, [_lines(c, notes) for c in cells], table.is_text(index)))
    panel = Panel(columns, table.keys, below=below)
    names = [" ".join(cell) for cell in columns[0].cells]
    is_cramped = max(map(width_of, names), default=0) > LONG_NAME or not panel.fits(PAGE)
    if is_cramped and table.keys and columns[0].is_text and columns[1:]:
        panel = Panel(columns[1:], table.keys - 1, above=names, below=below)
    said = [latex_text(" ".join(table.notes))] if table.notes else []
    return floats(table.name, caption, [panel], [*said, *notes.lines])


def _lines(cell: Cell, notes: Notes) -> list[str]:
    if isinstance(cell, str):
        return [notes.marked(cell)]
    if cell is None:
        return ["--"]
    return [latex_text(re.sub(r"-(?=\d)", "\N{MINUS SIGN}", line)) for line in lines_of(cell)]
