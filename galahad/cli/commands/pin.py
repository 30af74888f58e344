"""Write one YAML file from which a run or a sweep can be reproduced.

It holds the resolved config, the plan, versions, hashes and each episode's outcome, and no secret.

  galahad pin RUN --out paper.yaml
"""

import argparse
from pathlib import Path

from galahad import terminal
from galahad.errors import InputError
from galahad.records.files import write_atomically
from galahad.records.pin import HEADER, pin_text
from galahad.records.run import find_runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder or a sweep folder")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE.yaml", help="where to write the pin"
    )


def run(args: argparse.Namespace) -> int:
    for each in find_runs(args.folder):
        rows = each.rows()
        for row in rows:
            each.check_files(row)
        if missing := len(each.manifest.plan) - len(rows):
            terminal.stderr.print(f"{each.path} lacks {missing} episodes, so they have no outcome.")
    try:
        if args.out.exists() and HEADER.strip().encode() not in args.out.read_bytes():
            raise InputError(f"{args.out} exists and is not a pin. Choose another name.")
        write_atomically(args.out, pin_text(args.folder))
    except OSError as error:
        raise InputError(f"{args.out} can't be written: {error.strerror}.") from error
    terminal.stdout.print(f"Pinned. To run it again: {terminal.command('reproduce', args.out)}")
    return 0
