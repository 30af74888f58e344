"""Replay a run, a sweep or a bundle in unmodified LIBERO, and check every row against it.

Needs no policy and no GPU. Exits 0 if all agree, 1 if some disagree, and 2 if the input
can't be used.
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run, a sweep or a bundle")
    parser.add_argument(
        "--workers", type=int, default=1, help="replays at once, at about 2 GB each (default: 1)"
    )


def run(args: argparse.Namespace) -> int:
    from galahad.audit.folder import audit_folder
    from galahad.audit.run import summarize
    from galahad.audit.table import audit_table
    from galahad.workers.local import LocalExecutor

    if args.workers < 1:
        raise InputError(f"--workers must be 1 or more, not {args.workers}.")
    findings = audit_folder(args.run, LocalExecutor(workers=args.workers))
    if not findings.audits and not findings.faults:
        raise InputError(" ".join([f"{args.run} has no episode to audit.", *findings.notes]))
    if findings.audits:
        terminal.stdout.print(audit_table(findings.audits), soft_wrap=False)
    summary = summarize([audit for _, audit in findings.audits])
    terminal.stdout.print(summary, style="green" if findings.agrees else "red")
    for fault in findings.faults:
        terminal.stdout.print(f"Disagrees: {fault}.", style="red")
    for note in findings.notes:
        terminal.stdout.print(note, style="yellow")
    return 0 if findings.agrees else 1
