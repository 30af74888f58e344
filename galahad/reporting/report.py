"""A report: the summary of some results as text, and the files that it is saved as."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from galahad.analysis.flat import episodes_table
from galahad.analysis.outcomes import outcome_table
from galahad.analysis.summary import Summary
from galahad.analysis.table import Table
from galahad.records.files import claim, listed, write_atomically
from galahad.records.run import MANIFEST, SWEEP
from galahad.reporting import formats, screen, text
from galahad.reporting.page import render_page
from galahad.reporting.paper.files import PAPER, paper_files
from galahad.reporting.paper.tables import to_latex

if TYPE_CHECKING:
    from galahad.reporting.plots import Plot

PAGE = "report.html"
TALLY = "tally.txt"
SUMMARY = "summary.json"
MARKDOWN = "report.md"
WRITTEN = ".report-files"
MAX_PRINTED_ROWS = 100
MAX_PRINTED_DETAILS = 6
"""Rows of a detail table beside a curve, where most have one for each step or each pair."""


class Report(Summary):
    """A summary with its plots, and the text and files that show it."""

    @cached_property
    def plots(self) -> "list[Plot]":
        from galahad.reporting.plots import draw_plots  # matplotlib takes a second to import.

        return draw_plots(self)

    def to_text(self, width: int = text.WIDTH) -> str:
        """The whole answer, the tables and every caveat, as `galahad report --all` prints them."""
        return text.join(
            [
                screen.in_full(self, width),
                *(text.to_text(self._head(table), width) for table in self.tables),
                text.bullets("Caveats", self.caveats, width),
            ]
        )

    def _head(self, table: Table) -> Table:
        is_brief = table.detail and self.results.folded
        return table.head(MAX_PRINTED_DETAILS if is_brief else MAX_PRINTED_ROWS)

    def write_summary(self, folder: Path, *, page: bool = True) -> str:
        """Write summary.json, tally.txt and report.html, and return the tally.

        Without `page`, nothing is drawn, and an earlier page is removed since it may be outdated.
        """
        tally = self._tally()
        content = json.dumps(self.as_json(), indent=2, ensure_ascii=False)
        write_atomically(folder / SUMMARY, content + "\n")
        write_atomically(folder / TALLY, tally)
        if not page:
            (folder / PAGE).unlink(missing_ok=True)
            return tally
        # The page draws a lone episode itself, which spares the shortest runs matplotlib.
        plots = self.plots if self.results.counts.n > 1 else []
        write_atomically(folder / PAGE, render_page(self, plots, folder))
        return tally

    def write_files(self, folder: Path) -> None:
        """Write the summary, and the same as Markdown, CSV, LaTeX, plots and a paper's parts."""
        files: dict[str, str | bytes] = {
            MARKDOWN: self._markdown(),
            "episodes.csv": _csv_file(episodes_table(self.results)),
        }
        for table in (*self.tables, *self.provenance):
            files[f"tables/{table.name}.csv"] = _csv_file(table)
            files[f"tables/{table.name}.tex"] = to_latex(table)
        for plot in self.plots:
            files |= {f"plots/{plot.name}.{k}": plot.render(k) for k in ("pdf", "png", "svg")}
        files |= paper_files(self)
        # A run's summary is ours, and so is that of an earlier report, which doesn't list it.
        has_summary = any((folder / name).is_file() for name in (MANIFEST, SWEEP, WRITTEN))
        claim(folder, [*files, *(() if has_summary else (PAGE, SUMMARY, TALLY))], WRITTEN)
        self.write_summary(folder)
        _remove_earlier_report(folder)
        for name, content in (files | {WRITTEN: "\n".join(files)}).items():
            write_atomically(folder / name, content)

    def _tally(self) -> str:
        tables = self.findings if len(self.results.distinct_runs) == 1 else self.tables
        shown = [*map(outcome_table, self.groups), *(each for each in tables if not each.detail)]
        caveats = text.bullets("Caveats", self.caveats)
        return text.join([text.paragraph(self.headline), *map(text.to_text, shown), caveats])

    def _markdown(self) -> str:
        caveats = "\n".join(f"- {formats.markdown_text(caveat)}" for caveat in self.caveats)
        return text.join(
            [
                "# galahad report",
                formats.markdown_text(self.headline),
                *map(formats.to_markdown, self.tables),
                *(f"## {p.title}\n\n![](plots/{p.name}.png)\n\n{p.caption}" for p in self.plots),
                *map(formats.to_markdown, self.provenance),
                f"## Caveats\n\n{caveats}" if caveats else "",
            ]
        )


def _csv_file(table: Table) -> bytes:
    """Without the byte order mark, Excel garbles all that isn't ASCII."""
    return formats.to_csv(table).encode("utf-8-sig")


def _remove_earlier_report(folder: Path) -> None:
    """A table left from other runs would pass for one of these. The user's own files stay."""
    earlier = listed(folder, WRITTEN)
    for path in [path for each in ("tables", "plots", PAPER) for path in folder.glob(f"{each}/*")]:
        if path.relative_to(folder).as_posix() in earlier:
            path.unlink()
