"""`executor.models`: several copies of the policy, each with its own GPU and simulators.

A station is an executor's worker that hosts one copy, and batches for local workers of its own. So
frames stay on its machine, and only groups of episodes and their records cross the cluster.
"""

import queue
import tempfile
import threading
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.config.options import build, target_of
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.records.schema import Episode, Setup
from galahad.run.crew import Crew
from galahad.run.desk import Desk
from galahad.run.runner import Readiness
from galahad.run.staging import Stage, staged, why_unbatched
from galahad.run.tally import Tally
from galahad.workers.base import SECONDS_TO_CLOSE, WorkerLost
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Line, Pool, Try

LOCAL_KEYS = ("workers", "timeout", "batch", "min_batch")


@contextmanager
def stationed(
    config: RunConfig, in_memory: object, crew: Crew, log_dir: Path, plan: Sequence[Episode] = ()
) -> Iterator[Stage]:
    """As `staged`. No station is kept warm, since each holds a GPU."""
    _refuse_unfit(config, in_memory)
    crew.close()
    lanes = 2 * config.executor["batch"]  # As many again stand by, as at any batching desk.
    executor = build(config.executor, "executor").for_models(lanes)
    with Pool(executor, partial(Station, config, plan), log_dir) as pool:
        with terminal.stderr.status("Starting the policy's copies and their workers"):
            pool.wake("readiness", -(-len(plan) // lanes))
            readiness = pool.call("readiness")
        yield Stage(pool, readiness, StationsDesk(lanes * pool.workers))


def _refuse_unfit(config: RunConfig, in_memory: object) -> None:
    if in_memory is not None:
        raise InputError(
            "executor.models builds the policy on each GPU from its option, and an object stays "
            "where it lives. Name an option, or leave executor.models out."
        )
    reason = why_unbatched(config, target_of(config.policy, "policy"))
    if reason or config.executor["batch"] == 1:
        raise InputError(
            "executor.models is for batches, but "
            + (f"the policy {reason}" if reason else "executor.batch is 1")
            + ". For a copy in each worker, set executor.gpus_per_worker in its place."
        )


@dataclass(frozen=True)
class Played:
    result: Any
    lost: str | None
    """Why the group's simulator was lost, in which case there is no result."""
    tally: Tally
    """The station's, so far."""


class StationsDesk(Desk):
    """The caller's side: it hands whole groups over, and adds up the stations' tallies."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._tallies: dict[int, Tally] = {}

    @property
    def tally(self) -> Tally:
        return reduce(add, self._tallies.values()) if self._tallies else Tally()

    def converse(self, worker: Line, group: list[Episode], setup: Setup) -> Any:
        played: Played = worker("play", group, setup)
        self._tallies[worker.index] = played.tally
        if played.lost is not None:
            raise WorkerLost(played.lost)
        return played.result

    def serve[Job](self, tries: Iterator[Try[Job]]) -> Generator[Try[Job]]:
        yield from tries


class Station:
    """`play` is called on many threads at once. The policy is built and called on one other."""

    def __init__(self, config: RunConfig, plan: Sequence[Episode]) -> None:
        local = {key: config.executor[key] for key in LOCAL_KEYS if key in config.executor}
        local["_target_"] = f"{LocalExecutor.__module__}.{LocalExecutor.__name__}"
        config = config.model_copy(update={"executor": local})
        self._logs = tempfile.TemporaryDirectory(prefix="galahad-")
        self._bytes_shown: Counter[Path] = Counter()
        self._groups_of_worker = dict.fromkeys(range(local["workers"]), 0)
        self._lock = threading.Lock()
        self._tries: queue.SimpleQueue[Try[None] | None] = queue.SimpleQueue()
        self._stage: Future[Stage] = Future()
        self._thread = threading.Thread(target=self._serve, args=(config, plan), daemon=True)
        self._thread.start()

    def readiness(self) -> Readiness:
        try:
            return self._stage.result().readiness
        finally:
            self._show_logs()

    def play(self, group: list[Episode], setup: Setup) -> Played:
        stage = self._stage.result()
        assert stage.desk is not None
        try:
            with self._least_busy_worker() as index:
                while True:
                    line = stage.pool.line(index)
                    try:
                        result = stage.desk.converse(line, group, setup)
                        return Played(result, None, stage.desk.tally)
                    except WorkerLost as lost:
                        if not line.is_bystander:
                            return Played(None, str(lost), stage.desk.tally)
        finally:
            self._show_logs()

    def close(self) -> None:
        self._tries.put(None)
        self._thread.join(SECONDS_TO_CLOSE)
        self._logs.cleanup()

    def _serve(self, config: RunConfig, plan: Sequence[Episode]) -> None:
        try:
            with staged(config, None, Crew(), Path(self._logs.name), plan) as stage:
                assert stage.desk is not None
                self._stage.set_result(stage)
                for _ in stage.desk.serve(iter(self._tries.get, None)):  # Until `close`.
                    pass
        except BaseException as error:
            if self._stage.done():
                raise
            self._stage.set_exception(error)

    @contextmanager
    def _least_busy_worker(self) -> Iterator[int]:
        groups = self._groups_of_worker
        with self._lock:
            groups[index := min(groups, key=groups.__getitem__)] += 1
        try:
            yield index
        finally:
            with self._lock:
                groups[index] -= 1

    def _show_logs(self) -> None:
        """What a worker prints reaches the run folder, which this machine may not see."""
        with self._lock:
            for path in sorted(Path(self._logs.name).glob("*.log")):
                with path.open("rb") as log:
                    log.seek(self._bytes_shown[path])
                    news = log.read()
                self._bytes_shown[path] += len(news)
                print(news.decode(errors="replace"), end="")
