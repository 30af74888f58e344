"""Import episodes that others ran, as a run or a sweep."""

import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from galahad import terminal
from galahad.api.arguments import AnyPath, absolute, as_guest, without_wandb
from galahad.api.endings import check_endings
from galahad.api.lifecycle import run_new_jobs
from galahad.api.results import Results
from galahad.config.compose import compose_values
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.importing.plan import jobs_of
from galahad.importing.readers import read_source
from galahad.importing.recording import AS_GIVEN, plan_import
from galahad.records.files import writing
from galahad.records.hashing import hash_file
from galahad.records.run import SweepJob
from galahad.run.deployment import WorkerSet

SETTABLE = (
    *("env", "seed", "arm", "method", "train_step", "detector", "thresholds", "audit"),
    *("sim", "executor", "deadline", "wandb", "allow_other_mujoco"),
)


def import_episodes(
    file: AnyPath,
    out: AnyPath,
    overrides: Overrides = (),
    *,
    columns: Mapping[str, str] | None = None,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> Results:
    """Record episodes that others ran in the new folder `out`, as `galahad import` does.

    `file` is a CSV table, lerobot's eval_info.json or the log of OpenVLA's script. `columns` maps
    our names of columns to the table's. `overrides` say how actions are replayed, such as
    `env.seed=7`. A bad file raises InputError, and nothing is written.
    """
    with as_guest(quiet):
        arguments = without_wandb(as_arguments(overrides))
        folders = [absolute(each) for each in config_dirs]
        import_file(absolute(file), absolute(out), arguments, columns or {}, folders)
    results = Results(out)
    check_endings(results)
    return results


def import_file(
    file: Path,
    out: Path,
    overrides: Sequence[str],
    columns: Mapping[str, str],
    config_dirs: Sequence[Path],
) -> int:
    """What `galahad import` does, with the arguments of `import_episodes`. Gives the exit code."""
    _check_overrides(overrides)
    with writing(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} already exists and is not an empty folder. Choose another.")
    # The default policy is scripted, and would bring its own contract.
    fixed = ["policy=in_memory", "swap=none"]
    values, launch = compose_values([*fixed, *overrides], config_dirs)
    launch = launch.model_copy(update={"overrides": launch.overrides[len(fixed) :]})
    RunConfig.check(values, launch.config_dirs)
    source = read_source(file.absolute(), columns)
    jobs = jobs_of(source, values, {"file": file.name, "sha256": hash_file(file)})
    for note in source.notes:
        terminal.stdout.print(f"Note: {note}")
    sweep_id, planned = uuid.uuid4().hex[:12], []
    for number, job in enumerate(jobs):
        swept = [f"arm={job.policy}", f"task.suite={job.suite}"]
        changes = {"overrides": [*launch.overrides, *swept], "sweep_id": sweep_id, "swept": swept}
        own = launch.model_copy(update=changes) if len(jobs) > 1 else launch
        entry = SweepJob(folder=str(number), config=job.values, launch=own)
        planned.append((entry, partial(plan_import, job, source, own)))
    with closing(WorkerSet(warm=True)) as workers:
        return run_new_jobs(out, planned, workers)


def _check_overrides(overrides: Sequence[str]) -> None:
    for each in overrides:
        key = each.lstrip("+~").partition("=")[0]
        if key.removeprefix("env.") in AS_GIVEN:
            raise InputError(
                f"{each} would have no effect: imported actions are replayed as they are. Save "
                "them as the simulator got them."
            )
        if re.split(r"[./]", key)[0] not in SETTABLE and each != "swap=none":
            naming = " To name the policy, use arm=NAME." if key == "policy" else ""
            raise InputError(
                f"{each} doesn't apply to an import, whose file says what was run. It takes "
                f"{', '.join(SETTABLE)}.{naming}"
            )
