"""The workers of a run, which may be kept warm for the next one."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.run.loading import PolicyFacts
from galahad.run.runner import Runner
from galahad.run.world_cache import WARM_WORLDS
from galahad.workers.pool import Pool


class Crew:
    def __init__(self, warm: bool = False) -> None:
        self._warm = warm
        self._pool: Pool | None = None
        self._started_for: object = None
        self._stack = ExitStack()

    @contextmanager
    def at_work(
        self, config: RunConfig, elsewhere: PolicyFacts | None, log_dir: Path
    ) -> Iterator[Pool]:
        """Workers that host this config's `Runner`. An exception ends them, even if warm."""
        # Another model gets new workers: importing triton once GL is up is a segfault.
        models = (None if elsewhere else config.policy, config.verifier)
        needs = (config.executor, config.sim, config.task.module, models, Path.cwd())
        try:
            if self._pool is not None and needs == self._started_for:
                self.assign(config, elsewhere, log_dir)
            else:
                self.close()
                make_host = self._host_maker(config, elsewhere)
                pool = Pool(build(config.executor, "executor"), make_host, log_dir, self._warm)
                self._pool, self._started_for = self._stack.enter_context(pool), needs
            yield self._pool
        except BaseException:
            self.close()
            raise
        if not self._warm:
            self.close()

    def assign(self, config: RunConfig, elsewhere: PolicyFacts | None, log_dir: Path) -> None:
        assert self._pool is not None
        make_host = self._host_maker(config, elsewhere)
        self._pool.reassign(make_host, log_dir, "assign", config, elsewhere)

    def close(self) -> None:
        self._pool = None
        self._stack.close()

    def _host_maker(self, config: RunConfig, elsewhere: PolicyFacts | None) -> Callable[[], Runner]:
        # One of LIBERO's own envs takes 2 GB.
        worlds = WARM_WORLDS if self._warm and config.choices["sim"] != "stock" else 1
        return functools.partial(Runner, config, elsewhere, worlds)
