"""The files that the page offers for its answer and its tables."""

from base64 import b64encode
from dataclasses import dataclass, replace

from galahad.analysis.stats import in_words
from galahad.analysis.summary import Summary
from galahad.analysis.table import Cell, Share, Table, one_line
from galahad.records.words import DEEDS
from galahad.reporting.formats import to_csv
from galahad.reporting.paper.files import checks
from galahad.reporting.paper.main_table import main_table
from galahad.reporting.paper.tables import to_latex


@dataclass(frozen=True)
class Download:
    label: str
    name: str
    text: str

    @property
    def address(self) -> str:
        """Without the byte order mark, Excel garbles all that isn't ASCII."""
        is_csv = self.name.endswith(".csv")
        content = b64encode(self.text.encode("utf-8-sig" if is_csv else "utf-8")).decode()
        return f"data:text/{'csv' if is_csv else 'x-tex'};base64,{content}"


def of_table(table: Table) -> list[Download]:
    return [
        Download("Save as CSV", f"{table.name}.csv", _as_shown(table)),
        Download("Save as LaTeX", f"{table.name}.tex", to_latex(table)),
        Download("Save unrounded, for programs", f"{table.name}_unrounded.csv", to_csv(table)),
    ]


def of_answer(summary: Summary) -> list[Download]:
    if not summary.groups:
        return []
    return [
        Download("Save the answer as CSV", "answer.csv", _as_shown(_answer_table(summary))),
        Download("Save it as LaTeX", "answer.tex", checks(summary) + main_table(summary)),
    ]


def _as_shown(table: Table) -> str:
    """A CSV file with the headings and the cells that people see."""

    def shown(cell: Cell) -> Cell:
        if cell is None or type(cell) is int or isinstance(cell, str):
            return cell
        text = one_line(cell)
        return float(text) if type(cell) is float else text  # As text, "-1" would get a guard.

    table = table.explained()
    return to_csv(replace(table, rows=[[*map(shown, row)] for row in table.rows]))


def _answer_table(summary: Summary) -> Table:
    rows: list[list[Cell]] = []
    for group in sorted(summary.groups, key=lambda each: each.is_control):
        rate = group.success_rate
        shares = (rate.value, rate.low, rate.high) if rate.n else (None,) * 3
        if_failed = rate.if_all_failed if rate.left_out else None
        rows.append(
            [
                *(group.policy_name, group.condition_name + " (control)" * group.is_control),
                *(DEEDS[group.kind].words, rate.k, rate.n),
                *(None if each is None else Share(each) for each in (*shares, if_failed)),
                *(in_words(rate.left_out) or None, ", ".join(group.flags) or None),
            ]
        )
    columns = ["policy", "condition", "outcome", "episodes", "of scored", "rate"]
    columns += ["95% interval from", "to", "if all left out had failed", "left out", "marks"]
    return Table("answer", "The answer", columns, rows)
