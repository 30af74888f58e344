"""One run from end to end: plan, episodes, audit and status, whether it is new or resumed."""

import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from galahad import terminal
from galahad.config.settings import RunConfig
from galahad.errors import INTERRUPTED, InputError, describe
from galahad.experiment.plan import group_episodes, plan_of
from galahad.experiment.suites import keep_tasks
from galahad.records.hashing import hash_value
from galahad.records.run import MANIFEST, ROWS, SWEEP, Run
from galahad.records.schema import Episode, Launch, Manifest, Row, Setup, Status
from galahad.records.writer import RunWriter, now
from galahad.run.auditing import AuditDisagrees, audit_run
from galahad.run.crew import Crew
from galahad.run.execution import Execution
from galahad.run.runner import Readiness
from galahad.run.staging import staged
from galahad.run.stations import stationed
from galahad.run.stops import kind_of_stop
from galahad.tasks.custom import OwnSuite, trust
from galahad.workers.pool import DeadlinePassed

Opening = Callable[[RunWriter, Readiness], list[list[Episode]]]
"""Makes the folder ready once a worker is, and gives the groups of episodes to run."""


def start_run(
    config: RunConfig,
    folder: Path,
    launch: Launch,
    inspect: Callable[[Manifest], None] = lambda manifest: None,
    policy: object = None,
    crew: Crew | None = None,
    tasks: OwnSuite | None = None,
    as_stored: bool = False,
) -> Status:
    """Call it inside `sole_writer`. Raises only before the first episode.

    `inspect` sees the manifest before it is written, and may refuse it. `policy` is the object
    that a config with `policy=in_memory` stands for, and `crew` has workers to use again. `tasks`
    stand in for `task.folder`. A config that is `as_stored` may plan a switch beyond the budget.
    """
    if (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or finish that run with: "
            + terminal.command("resume", folder)
        )
    if (folder / SWEEP).exists() or any(folder.glob(f"*/**/{ROWS}")):
        raise InputError(
            f"{folder} holds other runs, which a run there would hide. Choose another."
        )
    plan = plan_of(config.with_tasks(tasks) if tasks else config)
    config = plan.config
    if not as_stored:
        plan.check_switches()
    if config.task.module:
        trust(config.task.module)  # The user has named it, so the run's own audit may import it.

    def begin(writer: RunWriter, readiness: Readiness) -> list[list[Episode]]:
        values = config.model_dump(mode="json")
        manifest = Manifest(
            **dict(readiness.setup),
            run_id=uuid.uuid4().hex[:12],
            created=now(),
            config=values,
            config_hash=hash_value(values),
            launch=launch,
            caveats=readiness.caveats,
            skipped=plan.skipped,
            plan=plan.episodes,
        )
        inspect(manifest)
        keep_tasks(config, folder)
        writer.begin(manifest)
        for task, reason in plan.skipped.items():
            say(writer, f"Skipped {task}: {reason}")
        return group_episodes(plan.episodes)

    return conduct(config, folder, begin, policy, crew, plan.episodes)


def conduct(
    config: RunConfig,
    folder: Path,
    opening: Opening,
    policy: object = None,
    crew: Crew | None = None,
    plan: Sequence[Episode] = (),
) -> Status:
    started, writer, crew = time.monotonic(), RunWriter(folder), crew or Crew()
    place = stationed if config.executor.get("models") else staged
    with place(config, policy, crew, folder / "logs", plan) as stage:
        readiness, desk = stage.readiness, stage.desk
        groups = opening(writer, readiness)
        notes = (f"Note: {line}" for line in readiness.caveats)
        for line in (*_opening_lines(readiness.setup, groups[0][-1]), *readiness.log, *notes):
            say(writer, line)
        execution = Execution(config, readiness.setup, stage.pool, writer, started, desk)
        stop = _stopped_by(writer, lambda: execution.run(groups))
        if stop is not None:
            crew.close()
    ended = time.monotonic()
    status = settle(config, writer, stop)
    if stop is None:
        if desk is not None:
            execution.spent.add_desk(desk.tally)
        if desk is not None and (restarts := desk.tally.restarts):
            say(writer, f"{restarts} episode(s) began again alone, after their batch raised.")
        if saved := execution.sharing.summary():
            say(writer, saved)
        say(writer, execution.spent.line(ended - started, time.monotonic() - ended, config.audit))
    return status


def _opening_lines(setup: Setup, first: Episode) -> Iterator[str]:
    """What the policy will get, shown before any time is spent on it."""
    values = setup.contract["values"]
    yield (
        f"Contract env={setup.contract['name']}: {values['resize'] or values['render_size']} px "
        f"images, flip={values['flip']}, chunk_size={values['chunk_size']}, "
        f"max_steps={values['max_steps']}, language={values['language']}"
    )
    yield f"The first episode's instruction: {first.instruction_A!r}"
    for turn in first.planned_turns if first.sends == "new" else ():
        yield f"  then: {turn.instruction!r}"


def settle(config: RunConfig, writer: RunWriter, stop: BaseException | None) -> Status:
    """Audit what has ended, and record how the run did. `stop` is whatever cut it short."""
    rows = writer.sort_rows()

    def audit() -> None:
        writer.log(audit_run(config, Run(writer.path), rows, lambda line: say(writer, line)))

    if not isinstance(stop, KeyboardInterrupt | DeadlinePassed):
        audit_stop = _stopped_by(writer, audit)
        stop = stop or audit_stop
    status = _final_status(Run(writer.path), rows, stop)
    writer.set_status(status)
    writer.log(f"The run is {status.state}. {status.cause or ''}")
    return status


def _stopped_by(writer: RunWriter, work: Callable[[], None]) -> BaseException | None:
    try:
        with terminal.sigterm_as_interrupt():
            work()
    except (Exception, KeyboardInterrupt) as stop:
        writer.log(traceback.format_exc())
        return stop
    return None


def _final_status(run: Run, rows: list[Row], stop: BaseException | None) -> Status:
    errors = [row.error for row in rows if row.status == "error"]
    planned = len(run.manifest.plan)
    causes = []
    if stop is not None:
        interrupted = isinstance(stop, KeyboardInterrupt)
        causes.append(
            f"Interrupted by {stop.args[0] if stop.args else 'Ctrl-C'}."
            if interrupted
            else describe(stop)
        )
    if errors:
        first = "" if errors[0] in causes else f", the first with: {errors[0]}"
        causes.append(f"{len(errors)} of {planned} episodes ended in an error{first or '.'}")
    if len(rows) < planned:
        causes.append(f"{planned - len(rows)} of {planned} episodes are missing.")
    if not causes:
        return Status(state="complete", exit_code=0)
    only_disagrees = len(causes) == 1 and isinstance(stop, AuditDisagrees)
    return Status(
        state="complete" if only_disagrees else "incomplete",
        cause=" ".join(causes),
        exit_code=INTERRUPTED if isinstance(stop, KeyboardInterrupt) else 1,
        stopped_by=None if only_disagrees else kind_of_stop(stop),
    )


def say(writer: RunWriter, line: str) -> None:
    terminal.stdout.print(line)
    writer.log(line)
