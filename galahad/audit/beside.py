"""Audit rows while their run goes on, on whatever cores it leaves idle."""

import functools
import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from galahad.audit.episode import conclude
from galahad.audit.replay import Replayer
from galahad.audit.run import open_cases
from galahad.errors import GalahadError
from galahad.records.audit import Audit
from galahad.records.files import write_model
from galahad.records.run import Run
from galahad.records.schema import Row
from galahad.workers.base import Executor
from galahad.workers.pool import Pool

LOWEST_PRIORITY = 19


class RowAuditor:
    """Hosted by a worker. It reads the records too, so that the model's process does nothing."""

    def __init__(self, folder: Path, parent: int) -> None:
        if os.getpid() != parent:  # A priority can't be taken back.
            os.nice(LOWEST_PRIORITY)
        self._run, self._replayer = Run(folder), Replayer()

    def audit(self, row: Row) -> Audit:
        (case,) = open_cases(self._run, [row], just_saved=True)
        if case.script is None:
            return case.unreplayed()
        return conclude(case, self._replayer.replay((case.script, case.goals, case.claim())))


@contextmanager
def auditing_beside(run: Run, executor: Executor) -> Iterator[Callable[[Iterable[Row]], None]]:
    """Gives a function that takes saved rows, and writes their audits until the block ends.

    It is only a head start. The audit after the run does whatever is left, and so meets and
    reports any fault that stopped this one.
    """
    waiting: queue.SimpleQueue[Row | None] = queue.SimpleQueue()
    make_host = functools.partial(RowAuditor, run.path, os.getpid())

    def offer(rows: Iterable[Row]) -> None:
        for row in rows:
            waiting.put(row)

    def work(pool: Pool) -> None:
        with suppress(GalahadError):
            while rows := _all_waiting(waiting):
                for attempt in pool.map("audit", rows, key=lambda row: row.task):
                    if attempt.result is not None:
                        write_model(run.audit_path(attempt.job.episode_id), attempt.result)

    pool = Pool(executor, make_host, run.path / "logs" / "audit", warm=True)
    thread = threading.Thread(target=work, args=(pool,), daemon=True)
    thread.start()
    try:
        with pool:
            yield offer
    finally:
        waiting.put(None)
        thread.join()


def _all_waiting(waiting: queue.SimpleQueue[Row | None]) -> list[Row]:
    """At least one row, or none at the end. Taken together, they can be dealt out by task."""
    rows = []
    while (row := waiting.get()) is not None:
        rows.append(row)
        if waiting.empty():
            return rows
    return []
