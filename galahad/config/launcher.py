"""Hand work that is already planned to one of Hydra's launchers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import SubprocessError
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode

from galahad.config.compose import explained
from galahad.config.guest import as_guest, loader
from galahad.config.overrides import as_arguments, parse
from galahad.errors import FatalError, describe

LAUNCHER_ERRORS = (KeyError, RuntimeError, SubprocessError)
"""As when there is no Slurm, a job's process dies, or a job can't be requeued."""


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

    with as_guest(), explained(arguments, config_dirs):
        own_loader = loader(config_dirs)
        config = own_loader.load_configuration("config", arguments, RunMode.MULTIRUN)
        context = HydraContext(config_loader=own_loader, callbacks=Callbacks())
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        try:
            jobs = launcher.launch([[] for _ in works], initial_job_idx=0)
            return [job.return_value for job in jobs]
        except LAUNCHER_ERRORS as error:
            raise launcher_failed(error) from error


def launcher_failed(error: Exception) -> FatalError:
    return FatalError(f"Hydra's launcher failed: {describe(error)}")
