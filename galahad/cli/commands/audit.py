"""Replay a run, a sweep or a bundle in unmodified LIBERO, and check every row against it.

Needs no policy and no GPU. Exits 0 if all agree, 1 if some disagree, and 2 if the input
can't be used or an episode can't be decided.

  galahad audit RUN --workers 4
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.cli.arguments import add_trust_argument
from galahad.cli.replay_arguments import add_workers_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run, a sweep or a bundle")
    add_workers_argument(parser)
    add_trust_argument(parser)


def run(args: argparse.Namespace) -> int:
    from galahad.api.auditing import audit_folders
    from galahad.audit.table import audit_table

    findings = audit_folders([args.run], args.workers or 1)
    if replayed := [(case, audit) for case, audit in findings.audits if audit.replayed]:
        terminal.stdout.print(audit_table(replayed), soft_wrap=False)
    exit_code = 0 if findings.agrees else 1 if findings.disagrees else 2
    terminal.stdout.print(findings.summary(), style=("green", "red", "yellow")[exit_code])
    for note in findings.notes:
        terminal.stdout.print(note, style="yellow")
    return exit_code
