import itertools
import time

from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool


class Counter:
    def __init__(self):
        self._numbers = itertools.count(1)

    def next(self, job):
        return next(self._numbers)


def test_a_lone_worker_keeps_its_state_from_one_map_to_the_next(tmp_path):
    """`galahad verify` relies on it, for its loaded model and its cap on calls."""
    found = []
    with Pool(LocalExecutor(retries=0), Counter, tmp_path) as pool:
        for job in "abc":
            found += [attempt.result for attempt in pool.map("next", [job], key=id)]
            time.sleep(0.05)
    assert found == [1, 2, 3]
