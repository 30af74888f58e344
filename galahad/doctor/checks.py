"""All of the doctor's checks. Each finding is given as soon as it is made."""

import functools
from collections.abc import Iterator
from pathlib import Path

from galahad.config.settings import RunConfig
from galahad.doctor.finding import Finding
from galahad.doctor.joint import Joint
from galahad.doctor.machine import Graphics, check_libero, check_mujoco
from galahad.errors import GalahadError, InputError
from galahad.experiment.plan import plan_of
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool


def check_machine(config: RunConfig, folder: Path) -> Iterator[Finding]:
    yield check_mujoco(config.allow_other_mujoco)
    yield check_libero()
    with Pool(LocalExecutor(), Graphics, folder / "logs") as pool:
        try:
            yield Finding("ok", "GL", pool.call("renderer"))
        except GalahadError as error:
            yield Finding("FAILED", "GL", str(error))


def check_joint(config: RunConfig, folder: Path, query: bool) -> Iterator[Finding]:
    plan = plan_of(config)
    make_joint = functools.partial(Joint, plan.config, plan.episodes[0])
    with Pool(LocalExecutor(), make_joint, folder / "logs") as pool:
        try:
            yield from pool.call("inputs", folder)
            yield from pool.call("answers") if query else ()
        except InputError:
            raise
        except GalahadError as error:
            yield Finding("FAILED", "policy", f"{error} The log is in {folder / 'logs'}.")
