"""The command's jobs, which Hydra's launcher may run elsewhere, and more than once."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.lifecycle import finish_sweep, run_job, run_sweep_job
from galahad.api.resuming import Resumption, resumable
from galahad.api.until import takes_turns
from galahad.config.command_line import is_for_launcher, launch_each
from galahad.config.overrides import as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError, describe
from galahad.experiment.plan import plan_of
from galahad.records.run import MANIFEST, Run, Sweep, SweepJob, open_run, read_sweep
from galahad.records.schema import Launch
from galahad.run.job import plan_new_run
from galahad.run.resume import SAME_WEIGHTS
from galahad.tasks.custom import trust, trusted
from galahad.tracking.agent import AgentRun

LAUNCHES = ".resumed"
"""Where a launcher keeps its scripts and logs, within the folder that it resumes."""


def run_alone(values: dict[str, Any], folder: Path, launch: Launch) -> int:
    """What `galahad` does without -m, given the composed config. Gives the exit code."""
    agent = AgentRun.from_environment()
    if agent and values["wandb"].get("mode") != "online":
        message = "The sweep of `wandb agent` gets no metric until its command has wandb=online."
        terminal.stderr.print(message, style="yellow")
    return run_job(folder, functools.partial(plan_new_run, values, launch), agent=agent)


def warn_of_refusals(sweep: Sweep) -> None:
    """A mistyped value in a late job should not wait for hours of earlier ones to be noticed."""
    for job in sweep.jobs[1:]:
        try:
            plan_of(RunConfig.check(job.config, job.launch.config_dirs)).check_switches()
        except Exception as error:  # The job itself will fail in the same way, and record it.
            terminal.stderr.print(
                f"Job {job.folder} will be refused: {describe(error)}", style="red"
            )


def run_in_sweep(sweep_folder: Path, number: int, sweep_id: str | None = None) -> None:
    """Run a job of the sweep, or go on with it if the scheduler has started it before."""
    sweep = _read_own_sweep(sweep_folder, sweep_id)
    job = sweep.jobs[number]
    is_in_turns = takes_turns(sweep) and len(sweep.jobs) == 2
    if is_in_turns and number:  # The first job's process plays both, whatever the launcher.
        return
    if not (is_in_turns or _has_begun(job, sweep_folder / job.folder)):
        plan = functools.partial(plan_new_run, job.config, job.launch)
        run_sweep_job(sweep_folder, sweep, number, lambda at: run_job(at, plan, in_sweep=True))
        return
    if module := job.config["task"]["module"]:
        trust(module)  # The user named it when they launched the job.
    # It is still the one launch, whose jobs all count as having the same weights.
    overrides = [*as_arguments({"deadline": job.config["deadline"]}), SAME_WEIGHTS]
    again = Resumption(overrides, retry_errors=False)
    if is_in_turns:
        again.finish_jobs(sweep_folder, sweep)
        return
    again.finish_job(sweep_folder, sweep, number)
    if again.refusals:
        raise InputError(again.refusals[0])


def resume_folder(folder: Path, overrides: Sequence[str], retry_errors: bool) -> int:
    """What `galahad resume` does. Gives the exit code.

    If the overrides choose a launcher, each unfinished run is one job of that.
    """
    launcher = list(filter(is_for_launcher, overrides))
    resumption = Resumption([each for each in overrides if each not in launcher], retry_errors)
    if not launcher:
        return resumption.finish(folder)
    folder = resumable(folder)
    sweep = resumption.grown_sweep(folder)
    planned = sweep.jobs if sweep else [open_run(folder).manifest]
    # A wrong override is refused now, and not after a wait in the queue.
    configs = [resumption.amended(each.config, each.launch) for each in planned]
    places = [folder / job.folder for job in sweep.jobs] if sweep else [folder]
    works = [
        functools.partial(_resume, folder, sweep, number, resumption, trusted())
        for number, place in enumerate(places)
        if _is_unfinished(resumption, place, sweep.jobs[number] if sweep else None)
    ]
    if works and sweep and takes_turns(sweep):  # One process plays both jobs.
        works = [functools.partial(_resume, folder, None, 0, resumption, trusted())]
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
    status = Run(folder).status()
    terminal.stdout.print(f"The run is {status.state}. {status.cause or ''}".strip())
    terminal.stdout.print(f"Run folder: {folder}")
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


def _is_unfinished(resumption: Resumption, folder: Path, job: SweepJob | None) -> bool:
    try:
        return not (folder / MANIFEST).exists() or resumption.has_work(Run(folder), job)
    except InputError:
        if job is None:
            raise
        return True  # Its job will name the damage, and the others go on.
