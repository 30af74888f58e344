"""Name the jobs of a sweep that will be refused, before the first one starts."""

from galahad import terminal
from galahad.config.settings import RunConfig
from galahad.errors import describe
from galahad.experiment.plan import plan_of
from galahad.records.run import Sweep


def warn_of_refusals(sweep: Sweep) -> None:
    """A mistyped value in a late job should not wait for hours of earlier ones to be noticed."""
    for job in sweep.jobs[1:]:
        try:
            plan_of(RunConfig.check(job.config, job.launch.config_dirs)).check_switches()
        except Exception as error:  # The job itself will fail in the same way, and record it.
            terminal.stderr.print(
                f"Job {job.folder} will be refused: {describe(error)}", style="red"
            )
