"""Score how often a policy claims a completion that the benchmark rejects (IAS).

Runs of several revision stages are joined into composites. A CSV file from another harness needs
the columns task, trial, success and claimed_complete; docs/alignment.md lists the optional ones.

  galahad alignment outputs/stages --all
  galahad alignment other_harness.csv --out tables
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.alignment.evidence import read_evidence
from galahad.alignment.tables import alignment_tables
from galahad.analysis.table import Table
from galahad.records.files import claim, write_atomically
from galahad.reporting import formats, text
from galahad.reporting.paper.tables import to_latex


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a sweep or a CSV file"
    )
    parser.add_argument("--all", action="store_true", help="also list each task and disagreement")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write every table as CSV, Markdown and LaTeX"
    )


def run(args: argparse.Namespace) -> int:
    tables = alignment_tables(read_evidence(args.sources))
    shown = [table for table in tables if args.all or not table.detail]
    width = max(terminal.stdout.width, text.WIDTH)
    terminal.stdout.print(text.join(text.to_text(table, width) for table in shown), end="")
    if args.out:
        _write(tables, args.out)
        terminal.stderr.print(f"Wrote {len(tables)} tables to {args.out}.")
    return 0


def _write(tables: list[Table], folder: Path) -> None:
    files = {}
    for table in tables:
        files[f"{table.name}.csv"] = formats.to_csv(table).encode("utf-8-sig")
        files[f"{table.name}.md"] = f"{formats.to_markdown(table)}\n".encode()
        files[f"{table.name}.tex"] = to_latex(table).encode()
    claim(folder, files)
    for name, content in files.items():
        write_atomically(folder / name, content)
