"""`executor.models`: several copies of the policy, each with its own GPU and simulators.

A replica is an executor's worker that holds a `PolicyHost` and local workers of its own. So frames
stay on its machine, and only groups of episodes and their records cross the cluster.
"""

import math
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from pathlib import Path

from galahad import terminal
from galahad.config.options import build, target_of
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.records.schema import Episode
from galahad.run.deployment import Deployment, WorkerSet, deploy, why_unbatched
from galahad.run.groups import GroupJob, GroupResult
from galahad.run.policy_host import PolicyHost
from galahad.run.timing import HostStats
from galahad.run.worker import Readiness
from galahad.workers.base import SECONDS_TO_CLOSE, WorkerLost
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool, WorkerHandle

LOCAL_KEYS = ("workers", "timeout", "batch", "min_batch")


@contextmanager
def deploy_replicas(
    config: RunConfig,
    in_memory: object,
    workers: WorkerSet,
    log_dir: Path,
    plan: Sequence[Episode] = (),
) -> Iterator[Deployment]:
    """As `deploy`, which each replica calls. No replica is kept warm, since each holds a GPU."""
    _refuse_unfit(config, in_memory)
    workers.close()
    groups_each = 2 * config.executor["batch"]  # As many as a `PolicyHost` takes at once.
    executor = build(config.executor, "executor").for_models(groups_each)
    with Pool(executor, partial(Replica, config, plan), log_dir) as pool:
        with terminal.stderr.status("Starting the policy's copies and their workers"):
            pool.wake("readiness", math.ceil(len(plan) / groups_each))
            readiness = pool.call("readiness")
        yield _ReplicaSet(workers, pool, readiness, groups_each=groups_each)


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


@dataclass
class _ReplicaSet(Deployment):
    """The caller's side. Its pool's workers are replicas, to which it hands whole groups."""

    groups_each: int = 1
    _stats: dict[int, HostStats] = field(default_factory=dict)

    @property
    def concurrency(self) -> int:
        return self.groups_each * self.pool.workers

    @property
    def stats(self) -> HostStats | None:
        return reduce(add, self._stats.values()) if self._stats else None

    def play(self, worker: WorkerHandle, job: GroupJob) -> GroupResult:
        result: GroupResult | WorkerLost
        result, self._stats[worker.index] = worker("play", job)
        if isinstance(result, WorkerLost):
            raise result
        return result


class Replica:
    """`play` is called on many threads at once. The policy is built and called on one other."""

    def __init__(self, config: RunConfig, plan: Sequence[Episode]) -> None:
        local = {key: config.executor[key] for key in LOCAL_KEYS if key in config.executor}
        local["_target_"] = f"{LocalExecutor.__module__}.{LocalExecutor.__name__}"
        config = config.model_copy(update={"executor": local})
        self._logs = tempfile.TemporaryDirectory(prefix="galahad-")
        self._bytes_shown: Counter[Path] = Counter()
        self._groups_of_worker = dict.fromkeys(range(local["workers"]), 0)
        self._workers_of_task: dict[Hashable, set[int]] = defaultdict(set)
        self._lock = threading.Lock()
        self._deployment: Future[Deployment] = Future()
        self._host: PolicyHost | None = None
        self._thread = threading.Thread(target=self._serve, args=(config, plan), daemon=True)
        self._thread.start()

    def readiness(self) -> Readiness:
        try:
            return self._deployment.result().readiness
        finally:
            self._show_logs()

    def play(self, job: GroupJob) -> tuple[GroupResult | WorkerLost, HostStats | None]:
        """The result, or why the job's simulator was lost; and the host's stats so far."""
        deployment = self._deployment.result()
        try:
            with self._least_busy_worker(job.episodes[0]) as index:
                while True:
                    worker = deployment.pool.handle(index)
                    try:
                        return deployment.play(worker, job), deployment.stats
                    except WorkerLost as lost:
                        if not worker.is_bystander:
                            return lost, deployment.stats
        finally:
            self._show_logs()

    def close(self) -> None:
        if self._host is not None:
            self._host.put(None)
        self._thread.join(SECONDS_TO_CLOSE)
        self._logs.cleanup()

    def _serve(self, config: RunConfig, plan: Sequence[Episode]) -> None:
        try:
            with deploy(config, None, WorkerSet(), Path(self._logs.name), plan) as deployment:
                assert deployment.host is not None
                with closing(deployment.host) as self._host:
                    self._deployment.set_result(deployment)
                    deployment.host.get()  # It calls the policy until `close`.
        except BaseException as error:
            if self._deployment.done():
                raise
            self._deployment.set_exception(error)

    @contextmanager
    def _least_busy_worker(self, episode: Episode) -> Iterator[int]:
        """One that has built the episode's task may have a group more, unless another is idle."""
        groups = self._groups_of_worker
        with self._lock:
            built = self._workers_of_task[episode.suite, episode.task]
            index = min(
                groups, key=lambda n: (groups[n] > 0, groups[n] - (n in built), n not in built)
            )
            groups[index] += 1
            built.add(index)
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
