"""Play a plan's episodes on its workers, and score and save each as it ends."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any, Self

from galahad import terminal
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import FatalError, InputError
from galahad.records.episode import EpisodeRecord, checksum, error_record
from galahad.records.query_time import QueryTime
from galahad.records.run import Run
from galahad.records.schema import Attempt, Episode, Row, is_imported
from galahad.records.writer import RunWriter, now
from galahad.run.auditing import head_start
from galahad.run.deployment import WorkerSet, deploy
from galahad.run.groups import Group, GroupJob, GroupResult
from galahad.run.prefix_cache import PrefixCache
from galahad.run.replicas import deploy_replicas
from galahad.run.timing import TimeSpent
from galahad.run.world_cache import stages_of, worlds_kept
from galahad.scoring.detectors import Detector
from galahad.scoring.score import make_row, score
from galahad.workers.pool import JobAttempt, WorkerHandle
from galahad.workers.scheduler import stop_if_terminated


class Execution:
    """Entering it starts the workers and the policy, and tries the policy on `plan`'s first scenes.

    `policy` is the object that a config with `policy=in_memory` stands for, and `workers` may be
    warm from an earlier run. The config's deadline counts from when the execution is made.
    """

    def __init__(
        self,
        config: RunConfig,
        writer: RunWriter,
        policy: object = None,
        workers: WorkerSet | None = None,
        plan: Sequence[Episode] = (),
    ) -> None:
        self._config, self._writer, self._policy, self._plan = config, writer, policy, plan
        self._workers = workers or WorkerSet()
        self._started = time.monotonic()
        executor = config.executor
        self._spent = TimeSpent(executor.get("workers", 1) * (executor.get("models") or 1))
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        start = deploy_replicas if self._config.executor.get("models") else deploy
        self._deployment = self._stack.enter_context(
            start(self._config, self._policy, self._workers, self._writer.path / "logs", self._plan)
        )
        self.readiness = self._deployment.readiness
        self._prefixes = PrefixCache(self._config, self.readiness.setup.traits)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)
        self._ended = time.monotonic()

    def run(
        self,
        groups: list[Group],
        amend: Callable[[EpisodeRecord], EpisodeRecord] | None = None,
        on_saved: Callable[[], None] = lambda: None,
        stop: Callable[[list[Row]], bool] = lambda rows: False,
    ) -> None:
        """Play `groups` in rounds, into the run's folder, whose manifest must be written by now.

        It may be called again with further groups. `amend` changes each record before it is scored.
        `stop` gets each group's rows once they are saved, in no fixed order. After it has returned
        True it is not called again, and only the groups under way are still played and saved.
        Whatever else stops the run early is raised, once the workers are ended. All that had ended
        by then is on disk.
        """
        run, total = Run(self._writer.path), sum(map(len, groups))
        detector: Detector = build(self._config.detector, "detector")
        with (
            self._deployment.stopped_on_error(),
            terminal.progress_bar() as progress,
            head_start(self._config, run, total) as audit_early,
        ):
            bar = progress.add_task("Episodes", total=total)
            self._is_stopped = False
            for attempt in self._attempts(groups, run.manifest.plan):
                result = self._record_attempt(attempt)
                self._spent.add_from_worker(result.seconds)
                self._report_false_trait()
                if attempt.final and not result.postponed:
                    self._prefixes.note_end(attempt.job, result)
                    records = map(amend, result.records) if amend else result.records
                    episodes = [self._scored(record, detector) for record in records]
                    self._writer.save(episodes)
                    on_saved()
                    rows = [row for row, _ in episodes]
                    self._is_stopped = self._is_stopped or stop(rows)
                    audit_early(rows)
                    progress.advance(bar, len(episodes))
                if result.fatal:
                    raise FatalError(result.fatal)

    def closing_lines(self) -> Iterator[str]:
        """What the run saved and where its time went. The time since the exit is the audit's."""
        if (stats := self._deployment.stats) is not None:
            self._spent.add_host(stats)
            if stats.restarts:
                yield f"{stats.restarts} episode(s) began again alone, after their batch raised."
        if saved := self._prefixes.summary():
            yield saved
        if took := QueryTime.of(Run(self._writer.path).attempts()):
            yield took.sentence
        playing, audit = self._ended - self._started, time.monotonic() - self._ended
        yield self._spent.line(playing, audit, self._config.audit)

    def _attempts(self, groups: list[Group], plan: list[Episode]) -> Iterator[JobAttempt[Group]]:
        deployment, config = self._deployment, self._config
        concurrency = deployment.concurrency
        stages = stages_of(plan, deployment.pool.workers * worlds_kept(config), concurrency)

        def stage(group: Group) -> int:
            return stages[group[0].episode_id]

        has_others = sum(map(len, groups)) < len(plan)
        return deployment.pool.map(
            self._play,
            self._prefixes.add(sorted(groups, key=stage), concurrency, has_others),
            key=lambda group: f"{group[0].suite}/{group[0].task}",
            stage=stage,
            deadline=config.deadline and self._started + config.deadline,
            concurrency=concurrency,
            inbox=deployment.host,
            is_enough=lambda: self._is_stopped,
        )

    def _play(self, worker: WorkerHandle, group: Group) -> GroupResult:
        """Runs on one of the pool's threads."""
        job = GroupJob(group, self.readiness.setup)
        return self._prefixes.play(job, partial(self._deployment.play, worker))

    def _report_false_trait(self) -> None:
        if (found := self._prefixes.take_false_trait()) is None:
            return
        if found.bears_on_results:
            self._writer.add_caveat(found.note)  # The rows that are on disk stay in doubt.
            raise FatalError(found.note)
        terminal.stdout.print(f"Note: {found.note}")
        self._writer.log(f"Note: {found.note}")

    def _record_attempt(self, attempt: JobAttempt[Group]) -> GroupResult:
        """Add it to attempts.jsonl. Returns its result, or error records if its worker was lost."""
        traits = self.readiness.setup.traits
        result: GroupResult = attempt.result or GroupResult(
            [error_record(each, traits, str(attempt.lost)) for each in attempt.job]
        )
        if result.fatal or any(record.meta.status == "error" for record in result.records):
            stop_if_terminated()
        self._writer.add_attempts(
            [
                Attempt(
                    episode_id=record.meta.episode_id,
                    result="worker_lost" if attempt.lost else record.meta.status,
                    cause=record.meta.error,
                    ended=now(),
                    seconds=round(attempt.seconds / len(attempt.job), 3),
                    **self._query_time(result.query_times.get(record.meta.episode_id, [])),
                )
                for record in result.records
            ]
        )
        return result

    def _query_time(self, times: Sequence[tuple[float, int]]) -> dict[str, Any]:
        """Fields of an `Attempt`. An import only plays actions back, so it has no such time."""
        if not times or is_imported({"policy": self._config.policy}):
            return {}
        seconds, at_once = map(median, zip(*times, strict=True))
        if self._deployment.stats is None:  # Each worker has its own copy, or its own client.
            at_once = self._deployment.pool.workers
        return {"query_ms": round(1000 * seconds, 3), "queries_at_once": round(at_once)}

    def _scored(self, record: EpisodeRecord, detector: Detector) -> tuple[Row, dict[str, bytes]]:
        """The episode's row, and its files by name."""
        try:
            scores = score(record.meta, record.trace, detector, self._config.thresholds)
        except InputError as error:  # The detector can't judge this scene. Keep what was played.
            return self._scored(record.as_error(str(error)), detector)
        files = record.files()
        return make_row(record.meta, scores, checksum(files)), files
