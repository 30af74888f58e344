"""Hydra's command line: its flags, launchers and sweeps, with what to run passed in."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import OmegaConf

from galahad.config.compose import check_folders, explained, launch_of, plain_values
from galahad.config.files import CONF_DIR
from galahad.config.guest import VERSION_BASE
from galahad.config.habits import refuse_lerobots_flags
from galahad.config.launcher import LAUNCHER_ERRORS, launcher_failed
from galahad.config.overrides import as_arguments, protect, with_references
from galahad.config.sweep_plan import Carried, WriteSweepPlan, carried
from galahad.errors import InputError
from galahad.records.schema import Launch
from galahad.records.sweep import Sweep


def run_command_line(
    arguments: list[str],
    job: Callable[[Any], None],
    on_sweep: Callable[[Path, Sweep], None],
    describe_tools: Callable[[], str],
) -> None:
    """Do what `galahad ARGUMENTS` asks. Hydra takes over the process: this is no guest.

    `job` gets each job's composed config, in whatever process the launcher chooses. `on_sweep` is
    called in this one, once a sweep's jobs are on disk and before the first starts.
    """
    flags = argparse.ArgumentParser("galahad", add_help=False, allow_abbrev=False)
    flags.add_argument("--config-dir", "-cd", action="append", default=[])
    known, rest = flags.parse_known_args(arguments)
    check_folders(known.config_dir)
    refuse_lerobots_flags(rest)

    sys.argv = ["galahad", *_overrides_first(rest, known.config_dir)]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, rather than print and exit.
    OmegaConf.register_new_resolver("galahad_tools", describe_tools, replace=True)
    WriteSweepPlan.on_written = on_sweep

    def task(composed: Any) -> None:
        if sweep_job() is not None:
            return job(composed)  # The launcher holds its error until the others have run.
        with carried():
            return job(composed)

    try:
        with explained(arguments, known.config_dir):
            hydra.main(str(CONF_DIR), "config", version_base=VERSION_BASE)(task)()
    except Carried as carrier:
        raise carrier.error from carrier.error.__cause__
    except ValueError as error:  # Flags that don't go together.
        raise InputError(str(error)) from error
    except OSError as error:
        if error.filename is None:  # Not a folder of Hydra's making.
            raise
        raise InputError(f"{error.filename} can't be used: {error.strerror}.") from error
    except LAUNCHER_ERRORS as error:
        raise launcher_failed(error) from error
    finally:
        WriteSweepPlan.on_written = None


def sweep_job() -> tuple[Path, int] | None:
    """The sweep's folder and the number of the job that is running, or None outside a sweep."""
    node = HydraConfig.get()
    if node.mode != RunMode.MULTIRUN:
        return None
    return Path(node.runtime.cwd) / node.sweep.dir, int(node.job.num)


def lone_job(composed: Any) -> tuple[dict[str, Any], Path, Launch]:
    """The values, the folder and the launch of the job that is running outside a sweep."""
    node = HydraConfig.get()
    launch = launch_of(node)
    with explained(launch.overrides, launch.config_dirs):
        return plain_values(composed), Path(node.runtime.output_dir), launch


def _overrides_first(arguments: list[str], config_dirs: list[str]) -> list[str]:
    """Hydra's parser takes overrides only in one unbroken run, while users mix them with flags."""
    overrides, flags = [], []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        if previous not in ("--config-path", "-cp") and re.match(r"~|[^-].*=", argument):
            overrides.append(with_references(protect(argument)))
        else:
            flags.append(argument)
    if len(config_dirs) > 1:  # Of several --config-dir, Hydra would keep only the last.
        folders = [f"file://{Path(folder).resolve()}" for folder in config_dirs]
        return [*overrides, *as_arguments({"hydra.searchpath": folders}), *flags]
    return [*overrides, *flags, *(f"--config-dir={folder}" for folder in config_dirs)]
