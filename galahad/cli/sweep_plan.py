"""Write every job of a sweep to disk before the first starts, so that a resume knows them all."""

import uuid
from pathlib import Path
from typing import Any, ClassVar

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, open_dict

from galahad import terminal
from galahad.cli.exits import exiting_on_error
from galahad.config.compose import explained, launch_of, plain_values
from galahad.config.settings import RunConfig
from galahad.errors import InputError, describe
from galahad.experiment.plan import make_plan
from galahad.records.sweep import Job, Sweep, write_sweep


class WriteSweepPlan(Callback):
    folder: ClassVar[Path | None] = None
    """That of the sweep which this process has launched."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        launch = launch_of(config.hydra)
        with exiting_on_error():  # Hydra would turn an exception into a warning, and go on.
            with explained(launch.overrides, launch.config_dirs):
                folder, sweep = Path(config.hydra.sweep.dir).resolve(), _plan_sweep(config)
            write_sweep(folder, sweep)
        WriteSweepPlan.folder = folder
        _warn_of_refusals(sweep)


def _warn_of_refusals(sweep: Sweep) -> None:
    """A mistyped value in a late job should not wait for hours of earlier ones to be noticed."""
    for job in sweep.jobs[1:]:
        try:
            make_plan(RunConfig.check(job.config, job.launch.config_dirs))
        except Exception as error:  # The job itself will fail in the same way, and record it.
            terminal.stderr.print(
                f"Job {job.folder} will be refused: {describe(error)}", style="red"
            )


def _plan_sweep(master: DictConfig) -> Sweep:
    sweeper, loader = master.hydra.sweeper, GlobalHydra.instance().config_loader()
    if not sweeper._target_.endswith(".BasicSweeper"):
        raise InputError("Only Hydra's basic sweeper works, since a sweep's jobs are fixed first.")
    typed = [f"{key}={values}" for key, values in (sweeper.params or {}).items()]
    parsed = OverridesParser.create(loader).parse_overrides([*typed, *master.hydra.overrides.task])
    (batch,) = BasicSweeper.split_arguments(parsed, max_batch_size=None)
    common = set(batch[0]).intersection(*batch)

    sweep_id, jobs = uuid.uuid4().hex[:12], []
    for number, overrides in enumerate(batch):
        composed = loader.load_sweep_config(master, list(overrides))
        with open_dict(composed):
            composed.hydra.job.num = composed.hydra.job.id = number
        HydraConfig.instance().set_config(composed)
        launch = launch_of(composed.hydra)
        shown = dict(zip(composed.hydra.overrides.task, launch.overrides, strict=True))
        swept = [shown[each] for each in overrides if each in shown and each not in common]
        launch = launch.model_copy(update={"sweep_id": sweep_id, "swept": swept})
        folder = str(composed.hydra.sweep.subdir)
        jobs.append(Job(folder=folder, config=plain_values(composed), launch=launch))
    return Sweep(sweep_id=sweep_id, jobs=jobs)
