"""Verify recorded episodes, with no policy. It writes only below each run's `verifier/`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from galahad.config.options import Option, build
from galahad.errors import FatalError, GalahadError
from galahad.records.files import reading, write_atomically, write_model
from galahad.records.kept_tasks import recorded_task
from galahad.records.run import Run
from galahad.records.schema import Row
from galahad.sim.replay import Replayer, ReplayMismatch
from galahad.tasks.catalog import Task
from galahad.verifiers.cache import CachedModel, saved_reply
from galahad.verifiers.checks import (
    FOLDER,
    Check,
    EpisodeChecks,
    Gate,
    Judgment,
    Style,
    VerifierSettings,
    offline_path,
    read_offline,
)
from galahad.verifiers.crops import examine
from galahad.verifiers.gates import firings_of
from galahad.verifiers.prompts import CALLS, judge

REPLIES = f"{FOLDER}/replies"


@dataclass(frozen=True)
class RecordedEpisode:
    run: Run
    row: Row

    def task(self) -> Task:
        return recorded_task(self.run, self.row.suite, self.row.task)


@dataclass
class CallEstimate:
    """What the gates alone say of the work ahead."""

    steps: int = 0
    checks: int = 0
    by_gate: Counter[Gate] = field(default_factory=Counter)
    calls: int = 0
    """At most: a position out of view, or a question that was asked before, takes none."""
    unfinished: list[RecordedEpisode] = field(default_factory=list)


@dataclass(frozen=True)
class VerifierProgress:
    """How things stand after one episode."""

    calls: int
    """Made since the verifier was built."""
    fault: str | None
    """Why this episode could not be replayed."""
    gave_up: str | None
    """Why the command should stop here."""


def estimate(
    jobs: Sequence[RecordedEpisode], settings: VerifierSettings, styles: Sequence[Style]
) -> CallEstimate:
    """Count the checks and calls that these episodes still need, with no simulator or model."""
    total = CallEstimate()
    for job in jobs:
        meta, trace = job.run.meta(job.row.episode_id), job.run.trace(job.row.episode_id)
        firings, steps = firings_of(meta, trace, settings.gates, job.task())
        saved = _saved_checks(job, settings)
        if saved is None:
            due = [*styles] * len(firings)
        else:
            due = [style for check in saved.checks for style in _unanswered(check, styles)]
        total.steps += steps
        total.checks += len(firings)
        total.by_gate.update(gate for firing in firings for gate in firing.gates)
        total.calls += sum(CALLS[style] for style in due)
        if due or saved is None:
            total.unfinished.append(job)
    return total


class OfflineVerifier:
    """Replays episodes, asks the model about them and saves its answers. A worker hosts it."""

    def __init__(
        self,
        settings: VerifierSettings,
        styles: Sequence[Style],
        backend: Option,
        sim: Option,
        cap: int,
    ) -> None:
        self._settings, self._styles = settings, styles
        self._model = CachedModel(build(backend, "verifier.backend"), cap)
        self._model.backend.open()  # Before the simulator: loading torch once GL is up may crash.
        self._replayer = Replayer(build(sim, "sim"))

    def verify(self, job: RecordedEpisode) -> VerifierProgress:
        fault = None
        try:
            record = _saved_checks(job, self._settings) or self._replay(job)
            checks = [self._judged(job.run, check) for check in record.checks]
            path = offline_path(job.run, self._settings.key, job.row)
            write_model(path, record.model_copy(update={"checks": checks}))
        except ReplayMismatch as error:
            fault = str(error)
        except FatalError:
            raise
        except GalahadError as error:
            fault = str(error)
        return VerifierProgress(self._model.calls, fault, self._model.gave_up)

    def _replay(self, job: RecordedEpisode) -> EpisodeChecks:
        run, row, settings = job.run, job.row, self._settings
        meta, trace = run.meta(row.episode_id), run.trace(row.episode_id)
        firings, steps = firings_of(meta, trace, settings.gates, job.task())
        at_step, checks = {firing.step: firing for firing in firings}, []
        for step, world in self._replayer.play(run, row, at_step):
            check, png = examine(world, at_step[step], settings.crop)
            checks.append(check)
            if png is not None:
                write_atomically(run.path / FOLDER / "crops" / str(check.crop), png)
        return EpisodeChecks(settings=settings, steps=steps, checks=checks, checksum=row.checksum)

    def _judged(self, run: Run, check: Check) -> Check:
        judgments = dict(check.judgments)
        ask = partial(self._model.ask, run.path / REPLIES)
        for style in _unanswered(check, self._styles):
            png = _crop(run, check)
            judgments[style] = judge(style, ask, self._model.backend.confidence, png, check.phrase)
        return check.model_copy(update={"judgments": judgments})


def _saved_checks(job: RecordedEpisode, settings: VerifierSettings) -> EpisodeChecks | None:
    """An older version judged by replies that were no answers. Those judgments become errors."""
    saved = read_offline(job.run, settings.key, job.row)
    if saved is None:
        return None
    checks = [_without_false_answers(job.run, settings, check) for check in saved.checks]
    return saved.model_copy(update={"checks": checks})


def _without_false_answers(run: Run, settings: VerifierSettings, check: Check) -> Check:
    judgments = dict(check.judgments)
    for style, judgment in check.judgments.items():
        for exchange in judgment.exchanges if judgment.error is None else ():
            png = _crop(run, check) if exchange.with_crop else None
            reply = saved_reply(run.path / REPLIES, settings.model, exchange.prompt, png)
            if reply is not None and reply.fault:
                judgments[style] = Judgment(error=reply.fault, exchanges=judgment.exchanges)
    return check.model_copy(update={"judgments": judgments})


def _crop(run: Run, check: Check) -> bytes:
    path = run.path / FOLDER / "crops" / str(check.crop)
    with reading(path):
        return path.read_bytes()


def _unanswered(check: Check, styles: Sequence[Style]) -> list[Style]:
    answered = {style for style, judgment in check.judgments.items() if judgment.error is None}
    return [style for style in styles if style not in answered] if check.crop else []
