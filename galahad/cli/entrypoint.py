"""The Hydra entrypoint: one run, or with -m a sweep of them."""

import argparse
import os
import re
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from galahad import terminal
from galahad.api.jobs import finish_sweep, run_alone, run_in_sweep
from galahad.cli.commands import describe_commands
from galahad.cli.exits import exiting_on_error
from galahad.cli.sweep_plan import WriteSweepPlan
from galahad.config.compose import explained, launch_of, plain_values
from galahad.config.files import CONF_DIR
from galahad.config.overrides import protect
from galahad.errors import InputError


def run_hydra(arguments: list[str]) -> int:
    flags = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    flags.add_argument("--config-dir", "-cd", action="append", default=[])
    config_dirs = flags.parse_known_args(arguments)[0].config_dir
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"--config-dir {folder} is not a folder.")

    OmegaConf.register_new_resolver("galahad_tools", describe_commands, replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, rather than print and exit.
    sys.argv = ["galahad", *_overrides_first(arguments)]
    try:
        with explained(arguments, config_dirs):
            hydra.main(str(CONF_DIR), "config", version_base="1.3")(run_job)()
    except (Exception, KeyboardInterrupt):
        if WriteSweepPlan.folder is not None:  # A launcher broke, or Ctrl-C: say what finished.
            finish_sweep(WriteSweepPlan.folder)
        raise
    return 0 if WriteSweepPlan.folder is None else finish_sweep(WriteSweepPlan.folder)


def run_job(composed: DictConfig) -> None:
    """Hydra calls this for each job, in whatever process its launcher chooses."""
    terminal.silence_libraries()
    node = HydraConfig.get()
    if node.mode == RunMode.MULTIRUN:
        run_in_sweep(Path(node.runtime.cwd) / node.sweep.dir, int(node.job.num))
        return
    launch = launch_of(node)
    with exiting_on_error():  # Hydra would put a line of its own before the message.
        with explained(launch.overrides, launch.config_dirs):
            values = plain_values(composed)
        sys.exit(run_alone(values, Path(node.runtime.output_dir), launch))


def _overrides_first(arguments: list[str]) -> list[str]:
    """Hydra's parser takes overrides only in one unbroken run, while users mix them with flags."""
    overrides, flags = [], []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        is_path = previous in ("--config-dir", "-cd", "--config-path", "-cp")
        if not is_path and re.match(r"~|[^-].*=", argument):
            overrides.append(protect(argument))
        else:
            flags.append(argument)
    return [*overrides, *flags]
