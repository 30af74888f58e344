"""The files of a report's folder for the paper, with an article that shows them all."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from galahad.analysis.summary import Summary
from galahad.analysis.table import Table, printable
from galahad.reporting.paper.latex import latex_text
from galahad.reporting.paper.main_table import main_table
from galahad.reporting.paper.methods import methods

if TYPE_CHECKING:
    from galahad.reporting.plots import Plot

PAPER = "for-paper"
"""Not "paper", which may well be the folder of the user's own manuscript."""
HEADER = "% Written by `galahad report`, which will replace it. Copy it before you edit it.\n"


def paper_files(summary: Summary) -> dict[str, str | bytes]:
    """By their paths in the report's folder. The preview expects each table in its tables/."""
    from galahad.reporting.plots import COLUMN, draw_plots  # matplotlib takes a second to import.

    if not summary.groups:
        return {}
    plots = draw_plots(summary, COLUMN)
    warnings = checks(summary)
    paragraph = textwrap.fill(
        latex_text(methods(summary)), 100, break_long_words=False, break_on_hyphens=False
    )
    parts = {
        "methods": f"{warnings}{paragraph}\n",
        "main_table": warnings + main_table(summary),
        **{plot.name: _figure(plot, plot.figure.get_figwidth() > COLUMN) for plot in plots},
    }
    parts["preview"] = _article(list(parts), [*summary.tables, *summary.provenance])
    files: dict[str, str | bytes] = {f"{PAPER}/{k}.tex": HEADER + text for k, text in parts.items()}
    return files | {f"{PAPER}/{plot.name}.pdf": plot.render("pdf") for plot in plots}


def checks(summary: Summary) -> str:
    """LaTeX comments with what to know before citing."""
    return "".join(f"% Check: {printable(e)}\n" for e in (*summary.warnings, *summary.notes))


def _figure(plot: "Plot", is_wide: bool) -> str:
    kind = "figure*" if is_wide else "figure"
    lines = [
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        rf"\includegraphics{{{plot.name}.pdf}}",
        rf"\caption{{{latex_text(f'{plot.title} {plot.caption}')}}}",
        rf"\label{{fig:{plot.name}}}",
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _article(parts: Sequence[str], tables: Sequence[Table]) -> str:
    lines = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage{booktabs,graphicx,longtable}",
        rf"\extrafloats{{{len(parts) + len(tables)}}}",  # With no text, all may wait at once.
        r"\setlength{\textheight}{9in}\setlength{\topmargin}{-0.5in}\sloppy\raggedbottom",
        r"\begin{document}",
        r"\section*{Methods}",
        *(rf"\input{{{name}}}" for name in parts),
        r"\clearpage",
        *(rf"\input{{../tables/{table.name}}}" for table in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
