"""Plan a run's work, play it, audit it, and record how it ended.

`galahad.api.lifecycle.run_job` calls these in order, for every kind of run.
"""

import traceback
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from galahad import terminal
from galahad.config.settings import RunConfig
from galahad.errors import INTERRUPTED, GalahadError, InputError, describe
from galahad.experiment.plan import group_episodes, plan_of, skipped_lines
from galahad.experiment.suites import keep_tasks
from galahad.records.episode import EpisodeRecord
from galahad.records.hashing import hash_value
from galahad.records.run import MANIFEST, ROWS, SWEEP, Run
from galahad.records.schema import Episode, Launch, Manifest, OtherOutcome, Row, Setup, Status, Stop
from galahad.records.writer import RunWriter, now
from galahad.run.auditing import AuditDisagrees, audit_run
from galahad.run.deployment import WorkerSet
from galahad.run.execution import Execution
from galahad.run.worker import Readiness
from galahad.tasks.custom import OwnSuite, trust
from galahad.workers.pool import DeadlinePassed
from galahad.workers.scheduler import Preempted


@dataclass(frozen=True)
class Work:
    """What is to be played into a run folder. A new run, a resume and an import each plan one."""

    config: RunConfig
    plan: Sequence[Episode]
    """The episodes on which the policy is tried before any is played."""
    groups: list[list[Episode]]
    """What is played now. The episodes of a group, a counterfactual's arms, are played together."""
    begin: Callable[[RunWriter, Readiness], None] | None
    """Writes or checks the manifest, once the policy has loaded and before the first episode.

    It may refuse the run. None means that the folder is ready and needs no worker.
    """
    policy: object = None
    """The object that a config with `policy=in_memory` stands for."""
    amend: Callable[[EpisodeRecord], EpisodeRecord] | None = None
    """Changes each record before it is scored."""
    other_outcomes: Mapping[str, OtherOutcome] = field(default_factory=dict)
    """From a pin. They stand in for the run that `until.differs_from` names."""


class StopRule(Protocol):
    """Ends a run before its plan does. `galahad.api.until` has the one that a config asks for."""

    def check(self, setup: Setup) -> None:
        """May refuse the run, before anything is written."""

    def begin(self, writer: RunWriter, groups: list[list[Episode]]) -> list[list[Episode]]:
        """Gives the groups to play now, in place of `groups`."""

    def add(self, rows: Sequence[Row]) -> bool:
        """Gets rows as they are saved, and tells whether that is enough."""

    def end(self, writer: RunWriter) -> None:
        """Called when no episode is under way. It may cut the plan, or raise OtherJobsTurn."""


class OtherJobsTurn(GalahadError):
    """The run can't go on before the other job of its sweep has played more."""


def plan_new_run(
    values: dict[str, Any],
    launch: Launch,
    folder: Path,
    *,
    policy: object = None,
    tasks: OwnSuite | None = None,
    inspect: Callable[[Manifest], None] = lambda manifest: None,
    as_stored: bool = False,
    other_outcomes: Mapping[str, OtherOutcome] | None = None,
    may_hold_runs: bool = False,
) -> Work:
    """All the episodes of the config `values`, for a folder that holds no run.

    `tasks` stand in for `task.folder`. `inspect` sees the manifest before it is written, and may
    refuse it. A config that is `as_stored` in a pin or a sweep may plan a switch beyond the budget,
    and has the workers' refusals as caveats.
    """
    config = RunConfig.check(values, launch.config_dirs)
    _refuse_used(folder, may_hold_runs)
    plan = plan_of(config.with_tasks(tasks) if tasks else config)
    if not as_stored:
        plan.check_switches()
    config, groups = plan.config, group_episodes(plan.episodes)
    if config.task.module:
        trust(config.task.module)  # The user has named it, so the run's own audit may import it.

    def begin(writer: RunWriter, readiness: Readiness) -> None:
        if readiness.refusals and not as_stored:
            raise InputError("\n".join(readiness.refusals))
        manifest = new_manifest(
            config,
            launch,
            readiness.setup,
            [*readiness.caveats, *readiness.refusals],
            plan.episodes,
            skipped=plan.skipped,
            hardware=readiness.hardware,
        )
        inspect(manifest)
        keep_tasks(config, folder)
        writer.begin(manifest)
        for line in skipped_lines(plan.skipped):
            say(writer, line)
        introduce(writer, readiness, groups[0][-1])

    return Work(config, plan.episodes, groups, begin, policy, other_outcomes=other_outcomes or {})


def _refuse_used(folder: Path, may_hold_runs: bool) -> None:
    if (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} already holds a run. Choose another folder, or finish that run with: "
            + terminal.command("resume", folder)
        )
    if (folder / SWEEP).exists() or (not may_hold_runs and any(folder.glob(f"*/**/{ROWS}"))):
        raise InputError(
            f"{folder} holds other runs, which a run there would hide. Choose another."
        )


def new_manifest(
    config: RunConfig,
    launch: Launch,
    setup: Setup,
    caveats: Sequence[str],
    plan: list[Episode],
    **more: Any,
) -> Manifest:
    """With a new run id. `more` are further fields of it."""
    values = config.model_dump(mode="json")
    return Manifest(
        **dict(setup),
        run_id=uuid.uuid4().hex[:12],
        created=now(),
        config=values,
        config_hash=hash_value(values),
        launch=launch,
        caveats=list(caveats),
        plan=plan,
        **more,
    )


def introduce(writer: RunWriter, readiness: Readiness, first: Episode) -> None:
    """Say what the policy will get, before any time is spent on it."""
    contract = readiness.setup.contract
    for suite, own in contract.get("suites", {"": contract}).items():
        values = own["values"]
        say(
            writer,
            f"Contract env={own['name']}{suite and f' on {suite}'}: "
            f"{values['resize'] or values['render_size']} px "
            f"images, flip={values['flip']}, chunk_size={values['chunk_size']}, "
            f"max_steps={values['max_steps']}, language={values['language']}",
        )
    say(writer, f"The first episode's instruction: {first.instruction_A!r}")
    for turn in first.planned_turns if first.sends == "new" else ():
        say(writer, f"  then: {turn.instruction!r}")
    for line in (*readiness.log, *(f"Note: {each}" for each in readiness.caveats)):
        say(writer, line)


def play_and_audit(
    work: Work,
    folder: Path,
    workers: WorkerSet | None = None,
    on_saved: Callable[[], None] = lambda: None,
    rule: StopRule | None = None,
) -> Status:
    """Start the policy and the workers, play, audit, and write status.json.

    It raises only before the first episode: whatever stops the run later is the status's cause.
    `workers` may be warm from an earlier run. The caller must hold the folder's lock.
    `on_saved` is called whenever more episodes are on disk, and must return at once.
    """
    config, writer = work.config, RunWriter(folder)

    def play(execution: Execution | None) -> None:
        groups = rule.begin(writer, work.groups) if rule else work.groups
        if execution and groups:
            execution.run(groups, work.amend, on_saved, rule.add if rule else lambda rows: False)
        if rule:
            rule.end(writer)

    if work.begin is None:
        if rule:
            rule.check(Run(folder).manifest)
        return _audit_and_set_status(config, writer, _stopped_by(writer, lambda: play(None)))
    with Execution(config, writer, work.policy, workers, work.plan) as execution:
        if rule:
            rule.check(execution.readiness.setup)
        work.begin(writer, execution.readiness)
        if not (work.groups or rule):
            return _audit_and_set_status(config, writer, None)
        stop = _stopped_by(writer, lambda: play(execution))
    status = _audit_and_set_status(config, writer, stop)
    if stop is None:
        for line in execution.closing_lines():
            say(writer, line)
    return status


def _audit_and_set_status(
    config: RunConfig, writer: RunWriter, stop: BaseException | None
) -> Status:
    """Audit what has ended, and record how the run did. `stop` is whatever cut it short."""
    rows = writer.sort_rows()

    def audit() -> None:
        writer.log(audit_run(config, Run(writer.path), rows, lambda line: say(writer, line)))

    if not isinstance(stop, KeyboardInterrupt | DeadlinePassed | OtherJobsTurn):
        audit_stop = _stopped_by(writer, audit)
        # An interrupt outranks an earlier error, since only it keeps a sweep from going on.
        stop = audit_stop if isinstance(audit_stop, KeyboardInterrupt) else stop or audit_stop
    status = final_status(Run(writer.path), rows, stop)
    writer.set_status(status)
    writer.log(f"The run is {status.state}. {status.cause or ''}")
    return status


def _stopped_by(writer: RunWriter, work: Callable[[], None]) -> BaseException | None:
    """Call `work`, and give what it raised, whose traceback goes into the log."""
    try:
        with terminal.sigterm_as_interrupt():
            work()
    except (Exception, KeyboardInterrupt) as stop:
        writer.log(str(stop) if isinstance(stop, OtherJobsTurn) else traceback.format_exc())
        return stop
    return None


def final_status(run: Run, rows: list[Row], stop: BaseException | None) -> Status:
    """How a run with these rows has ended. `stop` is whatever cut it short."""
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
        stopped_by=None if only_disagrees else _kind_of_stop(stop),
    )


def _kind_of_stop(stop: BaseException | None) -> Stop | None:
    match stop:
        case None:
            return None
        case DeadlinePassed():
            return "deadline"
        case Preempted():
            return "scheduler"
        case OtherJobsTurn():
            return "other_job"
        case KeyboardInterrupt():
            return "interrupt"
    return "error"


def say(writer: RunWriter, line: str) -> None:
    """Print a line, and add it to the run's log."""
    terminal.stdout.print(line)
    writer.log(line)
