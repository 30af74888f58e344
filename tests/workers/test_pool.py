import itertools
import os
import time

from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool


class Counter:
    def __init__(self):
        self._numbers = itertools.count(1)

    def next(self, job):
        return next(self._numbers)


class Forker:
    def crash(self, job):
        if os.fork() == 0:
            time.sleep(3600)
        os._exit(3)


def test_a_death_is_seen_although_a_process_that_the_worker_forked_lives_on(tmp_path):
    with Pool(LocalExecutor(retries=0, timeout=60), Forker, tmp_path) as pool:
        [attempt] = pool.map("crash", ["job"], key=id)
    assert "exited with code 3" in attempt.lost


def test_a_lone_worker_keeps_its_state_from_one_map_to_the_next(tmp_path):
    """`galahad verify` relies on it, for its loaded model and its cap on calls."""
    found = []
    with Pool(LocalExecutor(retries=0), Counter, tmp_path) as pool:
        for job in "abc":
            found += [attempt.result for attempt in pool.map("next", [job], key=id)]
            time.sleep(0.05)
    assert found == [1, 2, 3]
