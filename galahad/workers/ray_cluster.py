"""`executor=ray`: workers on a Ray cluster. Records come back over Ray, so no disk is shared."""

import contextlib
import copy
import io
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from galahad.config.options import Count, PositiveCount
from galahad.errors import FatalError, describe, missing_extra
from galahad.gpus import CUDA_VARIABLE
from galahad.workers.base import SECONDS_TO_CLOSE, Batch, HostedObject, Timeout, WorkerLost
from galahad.workers.scheduler import keeping_handler


@dataclass
class RayExecutor:
    address: str | None = None
    """A running cluster's; None starts one on this machine for the run."""
    workers: PositiveCount = 2
    retries: Count = 2
    timeout: Timeout = 3900.0
    gpus_per_worker: Annotated[float, Field(ge=0)] = 0.0
    runtime_env: dict[str, Any] = field(default_factory=dict)
    batch: Batch = 1
    min_batch: Batch | None = None
    models: PositiveCount | None = None
    """Copies of a batching policy on the cluster, each with `workers` and `batch` of its own."""
    gpus_per_model: Annotated[float, Field(ge=0)] = 1.0

    def __post_init__(self) -> None:
        # Otherwise a late call would start a cluster of Ray's own making, with the user's home.
        os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
        try:
            import ray
        except ImportError as error:
            raise missing_extra("executor=ray", "ray") from error
        self._ray = ray
        self._home: Path | None = None
        self._connected = False
        self._cpus_per_worker = self._calls_at_once = 1

    def for_models(self, calls_at_once: int) -> "RayExecutor":
        """One with a worker for each of `models`, which holds the cores of its own simulators."""
        assert self.models is not None
        twin = copy.copy(self)
        twin.workers, twin.gpus_per_worker = self.models, self.gpus_per_model
        twin._cpus_per_worker, twin._calls_at_once = self.workers, calls_at_once
        # A call there is a whole group, which first stands by for as long as another one plays.
        twin.timeout = 3 * self.timeout
        return twin

    def start(self, make_host: Callable[[], Any], index: int, log_dir: Path) -> "RayWorker":
        if not self._connected:
            self._connect()
        needs = {"num_cpus": self._cpus_per_worker, "num_gpus": self.gpus_per_worker}
        actor_class = self._ray.remote(**needs, max_concurrency=self._calls_at_once)(_Actor)
        # On a cluster of our own, a policy needs the user's home back, with its caches.
        own = self._home is not None
        variables = {"HOME": str(Path.home())} if own else {}
        if not self.gpus_per_worker:  # Only some versions of Ray hide the node's GPUs from it.
            variables[CUDA_VARIABLE] = ""
        actor = actor_class.remote(make_host, sys.path if own else [], variables)
        log = log_dir / f"worker-{index}.log"
        return RayWorker(self._ray, actor, log, self.timeout, self._calls_at_once > 1)

    def close(self) -> None:
        self._ray.shutdown()
        self._connected = False
        if self._home is not None:
            shutil.rmtree(self._home, ignore_errors=True)

    def _connect(self) -> None:
        settings: dict[str, Any] = {"address": self.address}
        environment = {"RAY_USAGE_STATS_ENABLED": "0"}
        if self.address is None:
            # A new cluster asks the clouds' metadata addresses where it is, even with usage
            # statistics off, unless it finds this file in its home.
            self._home = Path(tempfile.mkdtemp(prefix="ray-"))
            (self._home / "ray_bootstrap_config.yaml").write_text("{}\n")
            environment |= {"HOME": str(self._home), "OPENBLAS_NUM_THREADS": "1"}
            settings = {
                "address": "local",
                "num_cpus": self.workers * self._cpus_per_worker,
                "include_dashboard": False,
                "_node_ip_address": "127.0.0.1",
                "_temp_dir": str(self._home),
            }
        try:
            # Ray's own handler would end the process with no status, and take submitit's place.
            with _exported(environment), keeping_handler(signal.SIGTERM):
                self._ray.init(
                    **settings,
                    runtime_env=self.runtime_env or None,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                )
        except Exception as error:  # A start that takes too long raises a bare one.
            raise FatalError(
                f"No Ray cluster at {settings['address']}: {describe(error)}"
            ) from error
        self._connected = True
        gpus = self._ray.cluster_resources().get("GPU", 0)
        if self._home and self.workers * self.gpus_per_worker > gpus:
            unit = "model" if self.models else "worker"
            raise FatalError(
                f"{self.workers} {unit}s want {self.gpus_per_worker:g} GPUs each; Ray has "
                f"{gpus:g}. See executor.gpus_per_{unit}."
            )


@contextlib.contextmanager
def _exported(variables: dict[str, str]) -> Iterator[None]:
    """Ray gives a new cluster's processes this one's environment, and takes no other."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


class _Output(io.StringIO):
    """What any of an actor's threads has printed, until it is taken."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def write(self, text: str) -> int:
        with self._lock:
            return super().write(text)

    def take(self) -> str:
        with self._lock:
            text = self.getvalue()
            self.seek(0)
            self.truncate()
            return text


class _Actor:
    def __init__(
        self, make_host: Callable[[], Any], path: list[str], variables: dict[str, str]
    ) -> None:
        sys.path.extend(folder for folder in path if folder not in sys.path)
        os.environ.update(variables)
        self._host = HostedObject(make_host)
        sys.stdout = sys.stderr = self._output = _Output()

    def call(self, method: str, arguments: tuple[Any, ...]) -> tuple[Any, Any, str]:
        """The host's answer, and what it printed meanwhile."""
        return *self._host.call(method, arguments), self._output.take()

    def close(self) -> None:
        self._host.close()


class RayWorker:
    def __init__(
        self, ray: Any, actor: Any, log: Path, timeout: float, takes_calls_at_once: bool = False
    ) -> None:
        self._ray, self._actor, self._log, self._timeout = ray, actor, log, timeout
        self.takes_calls_at_once = takes_calls_at_once

    def call(self, method: str, *arguments: Any) -> Any:
        ray = self._ray
        try:
            ray.get(self._actor.__ray_ready__.remote())  # Waiting for a place is no hang.
            answer = self._actor.call.remote(method, arguments)
            result, error, output = ray.get(answer, timeout=self._timeout)
        except ray.exceptions.GetTimeoutError as timeout:
            self.stop(wait=False)
            raise WorkerLost(
                f"The worker hung past executor.timeout={self._timeout:g} s."
            ) from timeout
        except ray.exceptions.RayError as lost:
            self.stop(wait=False)
            raise WorkerLost(f"Ray lost the worker: {str(lost).splitlines()[0]}") from lost
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("a", encoding="utf-8") as log:
            log.write(output)
        if error is not None:
            raise error
        return result

    def stop(self, wait: bool) -> None:
        if wait:
            with contextlib.suppress(self._ray.exceptions.RayError):
                self._ray.get(self._actor.close.remote(), timeout=SECONDS_TO_CLOSE)
        self._ray.kill(self._actor)
