"""A report: all that is said about some results, and the files that it is saved as."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from galahad.analysis import outcomes, spread
from galahad.analysis.answer import Answer
from galahad.analysis.caveats import caveats_of
from galahad.analysis.comparisons import Comparison, compare_groups
from galahad.analysis.flat import episodes_table
from galahad.analysis.provenance import provenance_tables
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Table
from galahad.records.files import claim, listed, write_atomically
from galahad.records.run import MANIFEST, SWEEP
from galahad.reporting import formats, screen, text
from galahad.reporting.headline import headline
from galahad.reporting.page import render_page
from galahad.reporting.paper.files import PAPER, paper_files
from galahad.reporting.paper.tables import to_latex
from galahad.reporting.sections import section_tables
from galahad.reporting.tally import SUMMARY, TALLY, save_tally

if TYPE_CHECKING:
    from galahad.reporting.plots import Plot

PAGE = "report.html"
MARKDOWN = "report.md"
WRITTEN = ".report-files"
MAX_PRINTED_ROWS = 100
MAX_PRINTED_DETAILS = 6
"""Rows of a detail table beside a curve, where most have one for each step or each pair."""


@dataclass(frozen=True)
class Report:
    results: GroupedResults
    cell: str | None = None
    """Parts of a task's name and of a new goal, as "TASK,GOAL", for the table of one cell."""

    @cached_property
    def answer(self) -> Answer:
        return Answer(self.results)

    @cached_property
    def headline(self) -> str:
        return headline(self.results)

    @cached_property
    def _compared(self) -> tuple[list[Comparison], list[str]]:
        results = self.results
        steps = {group for curve in results.folded for group in curve.groups}
        starts = {group for group in results.groups if steps and group.step == 0}
        return compare_groups(results.groups, quiet=steps | starts)

    @cached_property
    def _curves_compared(self) -> tuple[list[Comparison], list[str]]:
        curves = [each for each in self.results.folded if each.groups[-1].step]
        return compare_groups(curves)

    @cached_property
    def _sections(self) -> list[Table]:
        return section_tables(self.results)

    @property
    def findings(self) -> list[Table]:
        """The tables that this kind of experiment adds to the general ones."""
        return [table for table in self._sections if table.rows]

    @property
    def _only_probes(self) -> bool:
        """As in a battery, whose scorecard the general tables would bury."""
        return all(group.plan.probe != "none" for group in self.results.groups)

    @cached_property
    def tables(self) -> list[Table]:
        """Only those with rows."""
        by_group = outcomes.by_group(self.results)
        folded = self.results.folded
        all_folded = bool(folded) and all(
            group in folded or group.step == 0 for group in self.results.overview
        )
        sections_first = self._only_probes or folded
        tables = [
            *(self._sections + by_group if sections_first else by_group + self._sections),
            outcomes.matched_curves(self._curves_compared[0]),
            *outcomes.matched_pairs(self._compared[0], detail=all_folded),
            outcomes.by_separation(self.results),
            outcomes.one_cell(self.results, self.cell),
            spread.spread(self.results),
            spread.resolution(self.results),
        ]
        return [table for table in tables if table.rows]

    @cached_property
    def provenance(self) -> list[Table]:
        return [table for table in provenance_tables(self.results) if table.rows]

    @cached_property
    def caveats(self) -> list[str]:
        return [*caveats_of(self.results), *self._curves_compared[1], *self._compared[1]]

    @cached_property
    def plots(self) -> "list[Plot]":
        from galahad.reporting.plots import draw_plots  # matplotlib takes a second to import.

        return draw_plots(self.results)

    def to_text(self, width: int = text.WIDTH, *, details: bool = True) -> str:
        """The whole answer, the tables and every caveat, as `galahad report --all` prints them."""
        shown = self.tables
        if not details:
            chosen = self._sections if self._only_probes and self._sections else self.tables
            shown = [table for table in chosen if not table.detail]
        return text.join(
            [
                screen.in_full(self.answer, width),
                *(text.to_text(self._head(table), width) for table in shown),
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
        one_run = len(self.results.distinct_runs) == 1
        tables = self._sections if one_run else self.tables
        tally = save_tally(self.results, tables, self.caveats, folder)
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
        files |= paper_files(self.answer, [*self.tables, *self.provenance])
        # A run's summary is ours, and so is that of an earlier report, which doesn't list it.
        has_summary = any((folder / name).is_file() for name in (MANIFEST, SWEEP, WRITTEN))
        claim(folder, [*files, *(() if has_summary else (PAGE, SUMMARY, TALLY))], WRITTEN)
        self.write_summary(folder)
        _remove_earlier_report(folder)
        for name, content in (files | {WRITTEN: "\n".join(files)}).items():
            write_atomically(folder / name, content)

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
