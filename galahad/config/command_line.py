"""Hydra's command line, with its sweeps and launchers. What a job does is passed in.

Every job of a sweep is written to disk before the first starts, so that a resume knows them all.
"""

import argparse
import itertools
import math
import os
import re
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import SubprocessError
from typing import Any, ClassVar, cast

import hydra
from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from galahad.config import CONF_DIR
from galahad.config.compose import (
    check_folders,
    explained,
    launch_of,
    plain_values,
    typed_overrides,
)
from galahad.config.credentials import conceal
from galahad.config.loader import VERSION_BASE, isolated_hydra, loader
from galahad.config.options import refuse_lerobots_flags
from galahad.config.overrides import as_arguments, parse, protect, with_references, without_secret
from galahad.errors import FatalError, InputError, describe
from galahad.records.run import Sweep, SweepJob, write_sweep
from galahad.records.schema import Launch

MAX_JOBS = 2000
LAUNCHER_ERRORS = (KeyError, RuntimeError, SubprocessError)
"""As when there is no Slurm, a job's process dies, or a job can't be requeued."""


def run_command_line(
    arguments: list[str],
    job: Callable[[Any], None],
    on_sweep: Callable[[Path, Sweep], None],
    describe_tools: Callable[[], str],
) -> None:
    """Do what `galahad ARGUMENTS` asks. Hydra takes over the process.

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
        with _errors_as_exits():
            return job(composed)

    try:
        with explained(arguments, known.config_dir):
            hydra.main(str(CONF_DIR), "config", version_base=VERSION_BASE)(task)()
    except _ErrorAsExit as exited:
        raise exited.error from exited.error.__cause__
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
    """The arguments with all overrides before the flags, as Hydra's parser needs them."""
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


class _ErrorAsExit(SystemExit):
    """An error on its way out through Hydra, which lets only an exit pass untouched."""

    def __init__(self, error: Exception) -> None:
        super().__init__(describe(error))
        self.error = error


@contextmanager
def _errors_as_exits() -> Iterator[None]:
    """Pass an error out through Hydra, which would make it a warning, or print its secrets."""
    try:
        yield
    except Exception as error:
        raise _ErrorAsExit(error) from error


class WriteSweepPlan(Callback):
    """The callback that writes sweep.json. Hydra builds it, so its hook is set on the class."""

    on_written: ClassVar[Callable[[Path, Sweep], None] | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with _errors_as_exits():
            launch = launch_of(config.hydra)
            with explained(launch.overrides, launch.config_dirs):
                folder, own_loader = (
                    Path(config.hydra.sweep.dir).resolve(),
                    GlobalHydra.instance().config_loader(),
                )
                sweep = _plan_sweep(config, own_loader, HydraConfig.instance().set_config)
            write_sweep(folder, sweep)
            _pass_cores_to_srun(config)
            _conceal_files_secrets(config)
            if WriteSweepPlan.on_written is not None:
                WriteSweepPlan.on_written(folder, sweep)


def _conceal_files_secrets(master: DictConfig) -> None:
    """Take the secrets of YAML files out of the config that Hydra saves as multirun.yaml."""
    written = {str(key): value for key, value in _unresolved(master).items() if key != "hydra"}
    with read_write(master):
        for key, value in conceal(written, written).items():
            if value != written[key]:
                master[key] = value


def _unresolved(config: DictConfig) -> dict[Any, Any]:
    return cast(dict[Any, Any], OmegaConf.to_container(config))


def sweep_of(arguments: list[str], config_dirs: Sequence[Path], multirun: bool) -> Sweep | None:
    """The jobs that these overrides would launch, or None for a lone run. It writes nothing.

    `multirun` stands for `-m`. An experiment may be a sweep without it.
    """
    check_folders(config_dirs)
    parse(arguments, may_sweep=True)
    with isolated_hydra(), explained(arguments, config_dirs):
        own_loader = loader(config_dirs)
        master = own_loader.load_configuration("config", arguments, RunMode.MULTIRUN)
        is_sweep = multirun or master.hydra.mode == RunMode.MULTIRUN
        return _plan_sweep(master, own_loader, lambda job: None) if is_sweep else None


def _plan_sweep(
    master: DictConfig, loader: ConfigLoader, on_job: Callable[[DictConfig], None]
) -> Sweep:
    """`on_job` gets each job's config before it is resolved."""
    sweeper = master.hydra.sweeper
    if not sweeper._target_.endswith(".BasicSweeper"):
        raise InputError("Only Hydra's basic sweeper works, since a sweep's jobs are fixed first.")
    has_secret = any(each != without_secret(each) for each in typed_overrides(master.hydra))
    if has_secret and "override_dirname" in str(_unresolved(master.hydra.sweep)):
        raise InputError("override_dirname would put a secret into a folder's name. Use job.num.")
    listed = [f"{key}={values}" for key, values in (sweeper.params or {}).items()]
    parsed = OverridesParser.create(loader).parse_overrides(
        [*listed, *typed_overrides(master.hydra)]
    )
    last = {each.get_key_element(): each for each in parsed}  # What is typed beats the experiment.
    axes = (each.sweep_string_iterator() for each in last.values() if each.is_discrete_sweep())
    if math.prod(len(list(itertools.islice(each, MAX_JOBS + 1))) for each in axes) > MAX_JOBS:
        raise InputError(
            f"The sweep has more than {MAX_JOBS:,} jobs. One run can cover many episodes, with "
            "task.trials, repeats or swap=at_steps."
        )
    (batch,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    if not batch:
        raise InputError("The sweep has no jobs: one of its ranges or globs is empty.")
    common = set(batch[0]).intersection(*batch)

    sweep_id, jobs = uuid.uuid4().hex[:12], []
    for number, overrides in enumerate(batch):
        composed = loader.load_sweep_config(master, list(overrides))
        with open_dict(composed):
            composed.hydra.job.num = composed.hydra.job.id = number
        on_job(composed)
        launch = launch_of(composed.hydra)
        shown = dict(zip(typed_overrides(composed.hydra), launch.overrides, strict=True))
        swept = [shown[each] for each in overrides if each in shown and each not in common]
        launch = launch.model_copy(update={"sweep_id": sweep_id, "swept": swept})
        folder = str(composed.hydra.sweep.subdir)
        jobs.append(SweepJob(folder=folder, config=plain_values(composed), launch=launch))
    return Sweep(sweep_id=sweep_id, jobs=jobs)


def is_for_launcher(argument: str) -> bool:
    return argument.lstrip("+~").startswith(("hydra/launcher=", "hydra.launcher."))


def launch_each[Result](
    works: Sequence[Callable[[], Result]],
    overrides: Sequence[str],
    config_dirs: Sequence[str],
    log_dir: Path,
) -> list[Result]:
    """Do each work as one job of the launcher that `overrides` choose, and wait for them all."""
    arguments = [*as_arguments(overrides), *as_arguments({"hydra.sweep.dir": log_dir})]
    parse(arguments)

    def task(_composed: Any) -> Result:
        return works[int(HydraConfig.get().job.num)]()

    with isolated_hydra(), explained(arguments, config_dirs):
        own_loader = loader(config_dirs)
        config = own_loader.load_configuration("config", arguments, RunMode.MULTIRUN)
        _pass_cores_to_srun(config)
        context = HydraContext(config_loader=own_loader, callbacks=Callbacks())
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        try:
            jobs = launcher.launch([[] for _ in works], initial_job_idx=0)
            return [job.return_value for job in jobs]
        except LAUNCHER_ERRORS as error:
            raise launcher_failed(error) from error


def _pass_cores_to_srun(config: DictConfig) -> None:
    """submitit tells only sbatch, and in Slurm 22.05 to 23.02 srun would bind the job to one core.

    A line in the launcher's `setup` would be lost to users who set their own.
    """
    launcher = config.hydra.launcher
    if launcher._target_.endswith(".SlurmLauncher") and launcher.cpus_per_task:
        os.environ["SRUN_CPUS_PER_TASK"] = str(launcher.cpus_per_task)


def launcher_failed(error: Exception) -> FatalError:
    return FatalError(f"Hydra's launcher failed: {describe(error)}")
