"""`galahad` without a command's name: one run, or with -m a sweep of them.

The API is imported only once there is a job, so that --help and a mistyped key answer quickly.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.cli.exits import exiting_on_error, outliving_the_terminal
from galahad.config.command_line import is_for_launcher, lone_job, run_command_line, sweep_job
from galahad.records.run import Sweep


def run_hydra(arguments: list[str], describe_commands: Callable[[], str] = str) -> int:
    """Gives the exit code. `describe_commands` gives the list of commands for --help."""
    sweep_folder: Path | None = None
    sweep_id: str | None = None

    def on_sweep(folder: Path, sweep: Sweep) -> None:
        from galahad.api.launchers import warn_of_refusals
        from galahad.tracking.wandb_runs import sharing_a_child

        nonlocal sweep_folder, sweep_id
        sweep_folder, sweep_id = folder, sweep.sweep_id
        stack.enter_context(sharing_a_child())
        warn_of_refusals(sweep)

    def job(composed: Any) -> None:
        _run_composed(composed, sweep_id)

    code = 0
    with ExitStack() as stack:
        try:
            run_command_line(arguments, job, on_sweep, describe_commands)
        finally:  # Also when a launcher broke, or after Ctrl-C: say what finished.
            if sweep_folder is not None:
                from galahad.api.lifecycle import finish_sweep

                code = finish_sweep(sweep_folder, launcher=list(filter(is_for_launcher, arguments)))
    return code


def _run_composed(composed: Any, sweep_id: str | None = None) -> None:
    """Hydra calls this for each job, in whatever process its launcher chooses."""
    terminal.silence_libraries()
    from galahad.api.launchers import run_alone, run_in_sweep

    with outliving_the_terminal():
        if (place := sweep_job()) is not None:
            run_in_sweep(*place, sweep_id)
            return
        with exiting_on_error():
            sys.exit(run_alone(*lone_job(composed)))
