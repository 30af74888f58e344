"""Score how often a policy claims a completion that the benchmark rejects (IAS).

Runs of several revision stages are joined into composites. A CSV file from another harness needs
the columns task, trial, success and claimed_complete; docs/alignment.md lists the optional ones.

  galahad alignment outputs/stages --all
  galahad alignment other_harness.csv --out tables
"""

import argparse
from pathlib import Path

import galahad


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a sweep or a CSV file"
    )
    parser.add_argument("--all", action="store_true", help="also list each task and disagreement")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write every table as CSV, Markdown and LaTeX"
    )


def run(args: argparse.Namespace) -> int:
    galahad.score_alignment(*args.sources, out=args.out, detail=args.all)
    return 0
