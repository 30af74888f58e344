"""Score a run again from its traces, with no policy and no simulator.

The first scores stay as they are. The new ones go to RUN/rescored/NAME, and
`galahad report RUN --scores NAME` reads them.

  galahad rescore RUN detector=settled
  galahad rescore RUN detector=settled detector.window=5 thresholds.near=0.04
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from galahad import terminal
from galahad.cli.arguments import add_config_dir_argument
from galahad.config.amend import amend
from galahad.config.files import foreign_targets
from galahad.config.options import build
from galahad.config.thresholds import Thresholds
from galahad.errors import InputError, explain
from galahad.records.files import write_atomically
from galahad.records.run import ROWS, Run, find_runs
from galahad.records.schema import Row
from galahad.records.writer import as_lines
from galahad.reporting.tally import write_tally
from galahad.scoring.rescore import rescore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", type=Path, help="a run folder or a sweep folder")
    parser.add_argument(
        "overrides", nargs="+", metavar="KEY=VALUE", help="keys of detector and thresholds"
    )
    add_config_dir_argument(parser)


def run(args: argparse.Namespace) -> int:
    config_dirs = list(map(str, args.config_dir))
    sys.path.extend(config_dirs)
    name = re.sub(r"[^\w.-]+", "-", "_".join(args.overrides).replace("detector=", ""))
    for each in find_runs(args.folder):
        _rescore(each, args.overrides, config_dirs, each.path / "rescored" / name)
    return 0


def _rescore(run: Run, overrides: list[str], config_dirs: list[str], out: Path) -> None:
    values = amend(run.manifest.config, overrides, config_dirs, only=("detector", "thresholds"))
    try:
        thresholds = Thresholds.model_validate(values["thresholds"])
    except ValidationError as error:
        raise InputError(explain(error, "thresholds")) from error
    if not config_dirs and foreign_targets(values["detector"]):
        raise InputError(
            f"{run.path} was scored by {values['detector']['_target_']}, which isn't galahad's. "
            "To load it, give its folder with --config-dir."
        )
    rows = rescore(run, build(values["detector"], "detector"), thresholds)
    settings = {key: values[key] for key in ("detector", "thresholds")}
    write_atomically(out / ROWS, as_lines(rows))
    write_atomically(out / "scoring.json", json.dumps(settings, indent=2) + "\n")
    terminal.stdout.print(write_tally(run, rows, out))
    terminal.stdout.print(_changes(run.rows(), rows))
    terminal.stdout.print(f"New scores: {out}")


def _changes(before: list[Row], after: list[Row]) -> str:
    pairs = zip(before, after, strict=True)
    moves = Counter((old.verdict, new.verdict) for old, new in pairs if old.verdict != new.verdict)
    listed = ", ".join(f"{count} from {old} to {new}" for (old, new), count in moves.items())
    return f"Verdicts that changed: {listed or 'none'}."
