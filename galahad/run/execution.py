"""Run a plan's episodes on a pool of workers, and save each as it ends."""

import contextlib
from dataclasses import dataclass

from galahad import terminal
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import FatalError, InputError
from galahad.records.episode import EpisodeRecord, checksum, error_record
from galahad.records.run import Run
from galahad.records.schema import Attempt, Episode, Row, Setup
from galahad.records.writer import RunWriter, now
from galahad.run.auditing import head_start
from galahad.run.desk import Desk
from galahad.run.runner import GroupResult
from galahad.run.sharing import Sharing
from galahad.run.time_spent import TimeSpent
from galahad.scoring.detectors import Detector
from galahad.scoring.score import make_row, score
from galahad.workers.pool import Line, Pool, Try
from galahad.workers.scheduler import stop_if_terminated


@dataclass
class Execution:
    config: RunConfig
    setup: Setup
    pool: Pool
    writer: RunWriter
    started: float
    """On `time.monotonic`'s clock; the deadline counts from it."""
    desk: Desk | None = None
    """Where the policy is, if the workers don't have it."""

    def __post_init__(self) -> None:
        self._detector: Detector = build(self.config.detector, "detector")
        executor = self.config.executor
        self.spent = TimeSpent(executor.get("workers", 1) * (executor.get("models") or 1))

    def run(self, groups: list[list[Episode]]) -> None:
        """Raises whatever stops the run early. All that had ended by then is on disk."""
        deadline = self.config.deadline and self.started + self.config.deadline
        lanes = self.desk.lanes if self.desk else None
        run, total = Run(self.writer.path), sum(map(len, groups))
        resumed = total < len(run.manifest.plan)
        self.sharing = Sharing(groups, self.config, self.setup.traits, resumed)
        jobs = self.sharing.in_order(lanes or self.config.executor.get("workers", 1))
        tries = self.pool.map(
            self._play, jobs, key=lambda g: g[0].task, deadline=deadline, lanes=lanes
        )
        answered = self.desk.serve(tries) if self.desk else tries
        with (
            terminal.progress_bar() as progress,
            contextlib.closing(answered),
            head_start(self.config, run, total) as audit_early,
        ):
            bar = progress.add_task("Episodes", total=total)
            for attempt in answered:
                result = self._record_attempt(attempt)
                self.spent.add_from_worker(result.seconds)
                self._act_on_doubt()
                if attempt.final and not result.postponed:
                    self.sharing.note_end(attempt.job, result)
                    episodes = [self._scored(record) for record in result.records]
                    self.writer.save(episodes)
                    audit_early([row for row, _ in episodes])
                    progress.advance(bar, len(result.records))
                if result.fatal:
                    raise FatalError(result.fatal)

    def _play(self, worker: Line, group: list[Episode]) -> GroupResult:
        def run(job: list[Episode]) -> GroupResult:
            result: GroupResult = (
                self.desk.converse(worker, job, self.setup)
                if self.desk
                else worker("run", job, self.setup)
            )
            return result

        return self.sharing.play(group, run)

    def _act_on_doubt(self) -> None:
        if (doubt := self.sharing.take_doubt()) is None:
            return
        if doubt.bears_on_results:
            self.writer.add_caveat(doubt.note)  # The rows that are on disk stay in doubt.
            raise FatalError(doubt.note)
        terminal.stdout.print(f"Note: {doubt.note}")
        self.writer.log(f"Note: {doubt.note}")

    def _record_attempt(self, attempt: Try[list[Episode]]) -> GroupResult:
        result: GroupResult = attempt.result or GroupResult(
            [error_record(each, self.setup.traits, str(attempt.lost)) for each in attempt.job]
        )
        if result.fatal or any(record.meta.status == "error" for record in result.records):
            stop_if_terminated()
        self.writer.add_attempts(
            [
                Attempt(
                    episode_id=record.meta.episode_id,
                    result="worker_lost" if attempt.lost else record.meta.status,
                    cause=record.meta.error,
                    ended=now(),
                    seconds=round(attempt.seconds / len(attempt.job), 3),
                )
                for record in result.records
            ]
        )
        return result

    def _scored(self, record: EpisodeRecord) -> tuple[Row, dict[str, bytes]]:
        try:
            scores = score(record.meta, record.trace, self._detector, self.config.thresholds)
        except InputError as error:  # The detector can't judge this scene. Keep what was played.
            failed = {"status": "error", "error": str(error), "end_reason": "error"}
            meta = record.meta.model_copy(update=failed | {"claimed_complete": None})
            return self._scored(EpisodeRecord(meta, record.trace, record.attachments))
        files = record.files()
        return make_row(record.meta, scores, checksum(files)), files
