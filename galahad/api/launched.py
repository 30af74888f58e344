"""Jobs under one of Hydra's launchers, which may run them elsewhere, and more than once."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from galahad import terminal
from galahad.api.jobs import announce, contained, finish_sweep, start
from galahad.api.resuming import Resumption, is_finished, resumable
from galahad.config.command_line import launch_each
from galahad.config.overrides import as_arguments
from galahad.errors import GalahadError, InputError
from galahad.records.run import MANIFEST, Run, Sweep, SweepJob, open_run, read_sweep
from galahad.run.resume import SAME_WEIGHTS
from galahad.tasks.custom import trust, trusted

LAUNCHES = ".resumed"
"""Where a launcher keeps its scripts and logs, within the folder that it resumes."""


def run_in_sweep(sweep_folder: Path, number: int, sweep_id: str | None = None) -> None:
    """Run a job of the sweep, or go on with it if the scheduler has started it before."""
    sweep = _read_own_sweep(sweep_folder, sweep_id)
    job = sweep.jobs[number]
    folder = sweep_folder / job.folder
    if not _has_begun(job, folder):
        announce(job, number, len(sweep.jobs))
        contained(folder, lambda: start(job.config, folder, job.launch))
        return
    if module := job.config["task"]["module"]:
        trust(module)  # The user named it when they launched the job.
    # It is still the one launch, whose jobs all count as having the same weights.
    overrides = [*as_arguments({"deadline": job.config["deadline"]}), SAME_WEIGHTS]
    again = Resumption(overrides, retry_errors=False)
    again.finish_job(sweep_folder, sweep, number)
    if again.refusals:  # The status is the earlier start's, so it doesn't tell.
        raise InputError(again.refusals[0])


def resume_by_launcher(folder: Path, resumption: Resumption, launcher: Sequence[str]) -> int:
    """Give each unfinished run to the launcher that those overrides choose. Gives the exit code."""
    folder = resumable(folder)
    sweep = read_sweep(folder)
    planned = sweep.jobs if sweep else [open_run(folder).manifest]
    # A wrong override is refused now, and not after a wait in the queue.
    configs = [resumption.amended(each.config, each.launch) for each in planned]
    places = [folder / job.folder for job in sweep.jobs] if sweep else [folder]
    works = [
        functools.partial(_resume, folder, sweep, number, resumption, trusted())
        for number, place in enumerate(places)
        if _is_unfinished(place)
    ]
    if not works:
        return resumption.finish(folder)
    logs = folder / LAUNCHES / datetime.now().strftime("%Y-%m-%d-%H-%M-%S-%f")
    terminal.stdout.print(f"Launching {len(works)} of {len(places)} jobs. Their logs: {logs}")
    endings = launch_each(works, launcher, planned[0].launch.config_dirs, logs)
    for refusal in (each for _, refusals in endings for each in refusals):
        terminal.print_error(refusal)
    worst = max(code for code, _ in endings)
    if sweep is not None:
        return finish_sweep(folder, configs[0]["wandb"], launcher) or worst
    _show_state(Run(folder))
    return worst


def _resume(
    folder: Path, sweep: Sweep | None, number: int, resumption: Resumption, modules: set[str]
) -> tuple[int, list[str]]:
    """In the launcher's process. Gives the exit code, and any refusal, which no status holds."""
    terminal.silence_libraries()
    for module in modules:
        trust(module)
    resumption = replace(resumption)  # With refusals of its own.
    try:
        if sweep is None:
            return resumption.finish(folder), []
        _read_own_sweep(folder, sweep.sweep_id)
        return int(not resumption.finish_job(folder, sweep, number)), resumption.refusals
    except GalahadError as error:
        return error.exit_code, [str(error)]


def _read_own_sweep(folder: Path, sweep_id: str | None) -> Sweep:
    sweep = read_sweep(folder)
    if sweep is None:
        raise InputError(f"{folder} has no sweep.json. A sweep's jobs must all see its folder.")
    if sweep_id not in (None, sweep.sweep_id):
        raise InputError(f"{folder} now holds another sweep than the one that launched this job.")
    return sweep


def _has_begun(job: SweepJob, folder: Path) -> bool:
    """A launch has its sweep's id and its own overrides, so another run never passes for it."""
    try:
        return Run(folder).manifest.launch == job.launch
    except InputError:
        return False


def _is_unfinished(folder: Path) -> bool:
    try:
        return not ((folder / MANIFEST).exists() and is_finished(Run(folder)))
    except InputError:  # Its job will name the damage.
        return True


def _show_state(run: Run) -> None:
    status = run.status()
    terminal.stdout.print(f"The run is {status.state}. {status.cause or ''}".strip())
    terminal.stdout.print(f"Run folder: {run.path}")
