"""Import episodes that others ran, and replay those that have actions.

FILE is a CSV table, lerobot's eval_info.json, or the log of OpenVLA's evaluation script. A table
needs the columns suite, task, trial and success. It may have policy, repeat, condition, env_seed
and actions, which names an (n, 7) .npy file. Its other columns become tags.

  galahad import episodes.csv --out DIR env=openpi env.seed=7
  galahad import results.csv --out DIR --column task=task_id --column trial=episode_index
  galahad import eval_info.json --out DIR arm=smolvla
"""

import argparse
from pathlib import Path

from galahad.cli.arguments import add_config_dir_argument
from galahad.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="the episodes' outcomes")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="how actions are replayed, such as env.seed=7; arm=NAME names the policy",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the new run or sweep folder"
    )
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="OURS=THEIRS",
        help="the table's name for one of our columns",
    )
    add_config_dir_argument(parser)


def run(args: argparse.Namespace) -> int:
    from galahad.api.importing import import_file

    columns: dict[str, str] = {}
    for each in args.column:
        ours, _, theirs = (part.strip() for part in each.partition("="))
        if not theirs:
            raise InputError(f"--column {each} must be OURS=THEIRS, such as task=task_id.")
        if ours in columns and ours != "condition":
            raise InputError(f"--column gives {ours} twice.")
        columns[ours] = f"{columns[ours]},{theirs}" if ours in columns else theirs
    return import_file(args.file, args.out.absolute(), args.overrides, columns, args.config_dir)
