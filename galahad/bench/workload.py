"""The episodes that are timed, and the processes that play them."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from galahad.config.compose import compose
from galahad.config.settings import RunConfig
from galahad.workers.base import Worker
from galahad.workers.local import LocalExecutor

CHUNK_SIZE = 10
SETTLE_STEPS = 10
"""As openpi, OpenVLA, vla-eval and lerobot settle."""


def workload(suite: str, task: str | None, trials: int, steps: int, *overrides: str) -> RunConfig:
    """`obedient` on the plain benchmark, in episodes that a success doesn't cut short."""
    return compose(
        [
            f"task.suite={suite}",
            f"task.names=[{task}]" if task else "task.names=null",
            f"task.trials={trials}",
            *("policy=obedient", "swap=none", "sim=fast"),
            f"env.settle_steps={SETTLE_STEPS}",
            f"env.chunk_size={CHUNK_SIZE}",
            f"env.max_steps={steps}",
            f"env.post_done={steps}",
            *overrides,
        ]
    )


@contextlib.contextmanager
def workers_on_one_core() -> Iterator[Callable[..., Worker]]:
    """Gives `start(host_class, *arguments)`. Each loop has a process, so its memory is its own."""
    if hasattr(os, "sched_setaffinity"):  # Children inherit it. macOS has no such call.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as logs, contextlib.ExitStack() as stack:

        def start(host: Callable[..., Any], *arguments: Any) -> Worker:
            worker = LocalExecutor().start(functools.partial(host, *arguments), 0, Path(logs))
            stack.callback(worker.stop, wait=False)
            return worker

        yield start
