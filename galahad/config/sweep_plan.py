"""Write every job of a sweep to disk before the first starts, so that a resume knows them all."""

import itertools
import math
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, cast

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from galahad.config.compose import explained, launch_of, plain_values, typed_overrides
from galahad.config.credentials import conceal
from galahad.config.overrides import without_secret
from galahad.errors import InputError, describe
from galahad.records.sweep import Job, Sweep, write_sweep

MAX_JOBS = 2000


class Carried(SystemExit):
    """An error on its way out through Hydra, which lets only an exit pass untouched."""

    def __init__(self, error: Exception) -> None:
        super().__init__(describe(error))
        self.error = error


@contextmanager
def carried() -> Iterator[None]:
    """Hydra makes a callback's error a warning, and prints a job's with its secrets."""
    try:
        yield
    except Exception as error:
        raise Carried(error) from error


class WriteSweepPlan(Callback):
    """Hydra builds it from conf/config.yaml, so its hook is set on the class."""

    on_written: ClassVar[Callable[[Path, Sweep], None] | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with carried():
            launch = launch_of(config.hydra)
            with explained(launch.overrides, launch.config_dirs):
                folder, sweep = Path(config.hydra.sweep.dir).resolve(), _plan_sweep(config)
            write_sweep(folder, sweep)
            _conceal_files_secrets(config)
            if WriteSweepPlan.on_written is not None:
                WriteSweepPlan.on_written(folder, sweep)


def _conceal_files_secrets(master: DictConfig) -> None:
    """Hydra saves this config as multirun.yaml. It composes each job's anew."""
    written = {str(key): value for key, value in _unresolved(master).items() if key != "hydra"}
    with read_write(master):
        for key, value in conceal(written, written).items():
            if value != written[key]:
                master[key] = value


def _unresolved(config: DictConfig) -> dict[Any, Any]:
    return cast(dict[Any, Any], OmegaConf.to_container(config))


def _plan_sweep(master: DictConfig) -> Sweep:
    sweeper, loader = master.hydra.sweeper, GlobalHydra.instance().config_loader()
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
        HydraConfig.instance().set_config(composed)
        launch = launch_of(composed.hydra)
        shown = dict(zip(typed_overrides(composed.hydra), launch.overrides, strict=True))
        swept = [shown[each] for each in overrides if each in shown and each not in common]
        launch = launch.model_copy(update={"sweep_id": sweep_id, "swept": swept})
        folder = str(composed.hydra.sweep.subdir)
        jobs.append(Job(folder=folder, config=plain_values(composed), launch=launch))
    return Sweep(sweep_id=sweep_id, jobs=jobs)
