"""Log a run or a sweep to W&B again: after an outage, or to send an offline run online.

It uses the `wandb` settings that the run had, or offline mode if those were `disabled`. Each
folder keeps its one W&B run. Exit 0: all were logged; 1: some were not; 2: unusable input.

  galahad log outputs/RUN
  galahad log multirun/SWEEP wandb=online wandb.project=my-paper
"""

import argparse
from pathlib import Path

from galahad.config.options import Option, checked_arguments
from galahad.errors import InputError, unknown

MODES = ("offline", "online")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run or sweep folder")
    parser.add_argument(
        "overrides", nargs="*", help="wandb=online, wandb=offline, or such as wandb.entity=NAME"
    )


def run(args: argparse.Namespace) -> int:
    from galahad.analysis.results import load_results
    from galahad.api.conclude import log_folder
    from galahad.records.run import find_runs
    from galahad.records.sweep import read_sweep
    from galahad.reporting.report import Report

    runs = find_runs(args.run)
    options = {each.path: _option(each.manifest.config["wandb"], args.overrides) for each in runs}
    if read_sweep(args.run):
        options[args.run] = options[runs[0].path]
    logged = [
        log_folder(folder, Report(load_results([folder])), option)
        for folder, option in options.items()
    ]
    return 0 if all(logged) else 1


def _option(recorded: Option, overrides: list[str]) -> Option:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    from galahad.tracking.wandb_runs import Wandb

    # The folder may be a stranger's, so the class that its config names is never loaded.
    option = {key: value for key, value in recorded.items() if key in Wandb.__dataclass_fields__}
    option["_target_"] = f"{Wandb.__module__}.{Wandb.__name__}"
    if option.get("mode") not in MODES:
        option["mode"] = "offline"
    for text in overrides:
        try:
            override = OverridesParser.create().parse_override(text)
        except HydraException as error:
            raise InputError(f"{text!r} is not an override such as wandb=online.") from error
        group, _, key = override.key_or_group.partition(".")
        if group != "wandb" or key == "_target_" or override.is_sweep_override():
            raise InputError(f"{text!r} is not a W&B setting, such as wandb.project=NAME.")
        option[key or "mode"] = override.value()
    if option["mode"] not in MODES:
        raise unknown("W&B mode", str(option["mode"]), MODES)
    checked_arguments(option, "wandb")
    return option
