"""Log a run or a sweep to W&B again: after an outage, or to send an offline run online."""

import dataclasses
from pathlib import Path

from galahad.analysis.results import load_results
from galahad.api.conclude import log_folder
from galahad.config.credentials import REFERENCE
from galahad.config.options import Option, checked_arguments
from galahad.config.overrides import Overrides, as_arguments, parse, unescaped
from galahad.errors import InputError, unknown
from galahad.records.run import find_runs, read_sweep
from galahad.reporting.report import Report
from galahad.tracking.wandb_runs import Wandb

MODES = ("offline", "online")


def log(folder: Path, overrides: Overrides = ()) -> bool:
    """Log with each run's own `wandb` settings, amended. False if any folder was not logged."""
    changes, runs = _changes(overrides), find_runs(folder)
    options = {run.path: _option(run.manifest.config["wandb"], changes) for run in runs}
    if read_sweep(folder):
        options[folder] = options[runs[0].path]
    logged = [
        log_folder(path, Report(load_results([path])), option) for path, option in options.items()
    ]
    return all(logged)


def _changes(overrides: Overrides) -> Option:
    changes = {}
    for override in parse(as_arguments(overrides)):
        group, _, key = override.key_or_group.partition(".")
        if group != "wandb" or key == "_target_":
            raise InputError(
                f"{override.input_line!r} is not a W&B setting, such as wandb.project=NAME."
            )
        changes[key or "mode"] = unescaped(override.value())
    return changes


def _option(recorded: Option, changes: Option) -> Option:
    # The folder may be a stranger's, so no class or environment variable that it names is read.
    keys = {field.name for field in dataclasses.fields(Wandb)}
    option = {key: value for key, value in recorded.items() if key in keys}
    option |= {key: "galahad" for key in option if REFERENCE.fullmatch(str(option[key]))}
    if option.get("mode") not in MODES:
        option["mode"] = "offline"
    option |= changes | {"_target_": f"{Wandb.__module__}.{Wandb.__name__}"}
    if option["mode"] not in MODES:
        raise unknown("W&B mode", str(option["mode"]), MODES)
    checked_arguments(option, "wandb")
    return option
