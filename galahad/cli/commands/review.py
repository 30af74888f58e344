"""List the episodes that were claimed complete and judged a failure, or correct one's claim.

A correction goes into a log of its own, bound to the episode's hash. It changes the claim and never
the benchmark's verdict; `galahad alignment` then shows raw and reviewed figures side by side.

  galahad review RUN
  galahad review RUN --episode milk --claim incomplete --note "took the wrong carton"
"""

import argparse
from pathlib import Path

import galahad
from galahad.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a sweep or a CSV file"
    )
    parser.add_argument("--episode", metavar="ID", help="the episode to correct, or part of its id")
    parser.add_argument(
        "--claim",
        choices=["complete", "incomplete"],
        help="complete: the sentence was carried out; incomplete: the policy was mistaken",
    )
    parser.add_argument("--note", metavar="TEXT", help="what the clip shows")
    parser.add_argument("--by", metavar="NAME", help="who looked (optional)")


def run(args: argparse.Namespace) -> int:
    needed = [args.episode, args.claim, args.note]
    if any([*needed, args.by]) and not all(needed):
        raise InputError("A correction needs --episode, --claim and --note.")
    if args.episode:
        complete = args.claim == "complete"
        galahad.correct_claim(
            *args.sources, episode=args.episode, complete=complete, note=args.note, by=args.by
        )
    else:
        galahad.review(*args.sources)
    return 0
