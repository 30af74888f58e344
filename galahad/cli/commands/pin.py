"""Write one YAML file from which runs and sweeps can be reproduced.

It holds the resolved config, the plan, versions, hashes and each episode's outcome.
Secrets, absolute paths, hosts and user names are left out.

  galahad pin RUN --out paper.yaml
  galahad pin outputs/RUN_1 outputs/RUN_2 multirun/SWEEP --out table_1.yaml
"""

import argparse
from pathlib import Path

from galahad import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", type=Path, help="a run or sweep folder")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="FILE.yaml", help="where to write the pin"
    )


def run(args: argparse.Namespace) -> int:
    from galahad.api.products import write_pin

    write_pin(args.runs, args.out)
    terminal.stdout.print(f"Pinned. To run it again: {terminal.command('reproduce', args.out)}")
    return 0
