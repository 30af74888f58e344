"""Replay a run, a sweep or a bundle in unmodified LIBERO, and check every row against it.

Needs no policy and no GPU. Exits 0 if all agree, 1 if some disagree, and 2 if the input
can't be used.

  galahad audit RUN --workers 4
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.cli.replay_arguments import add_workers_argument
from galahad.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run, a sweep or a bundle")
    add_workers_argument(parser)


def run(args: argparse.Namespace) -> int:
    from galahad.audit.folder import audit_folder
    from galahad.audit.table import audit_table
    from galahad.workers.local import LocalExecutor

    findings = audit_folder(args.run, LocalExecutor(workers=args.workers or 1))
    if not findings.audits and not findings.faults:
        raise InputError(" ".join([f"{args.run} has no episode to audit.", *findings.notes]))
    if replayed := [(case, audit) for case, audit in findings.audits if audit.replayed]:
        terminal.stdout.print(audit_table(replayed), soft_wrap=False)
    terminal.stdout.print(findings.summary(), style="green" if findings.agrees else "red")
    for note in findings.notes:
        terminal.stdout.print(note, style="yellow")
    return 0 if findings.agrees else 1
