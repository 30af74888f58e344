"""What a warm Evaluator adds to a call and to a query, and whether its memory is level.

Run it on an idle machine. Each figure is a difference within this one run.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import galahad
from galahad.records.run import Run

CALLS, STEPS = 50, 200
CELL = {"task.names": ["milk"], "env.max_steps": STEPS, "env.settle_steps": 10}


def still(observation):
    return np.zeros((observation.chunk_size, 7)) * observation.state[0]


def timed(evaluator, policy, overrides=()):
    """Seconds for the whole call with its metrics, and for its episodes alone."""
    started = time.perf_counter()
    results = evaluator.run(policy, overrides)
    assert results.metrics["n"] == 1
    whole = time.perf_counter() - started
    return whole, sum(each.seconds for each in Run(results.folder).attempts())


def megabytes():
    """Resident memory of this process, and of its workers."""
    tasks = Path("/proc/self/task").iterdir()
    workers = [pid for task in tasks for pid in (task / "children").read_text().split()]
    pages = [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in ("self", *workers)]
    return round(pages[0] / 256), round(sum(pages[1:]) / 256)


def main():
    with tempfile.TemporaryDirectory() as out:
        with galahad.Evaluator(CELL, out, quiet=True) as evaluator:
            print(f"The first call, cold: {timed(evaluator, still)[0]:.2f} s")
            added, memory = [], {}
            for call in range(1, CALLS + 1):
                whole, episodes = timed(evaluator, still)
                added.append(whole - episodes)
                memory[call] = megabytes()
        print(f"Added to a warm call: {statistics.median(added):.3f} s, at most {max(added):.3f}")
        for call in (5, CALLS // 2, CALLS):
            print(f"After call {call}: {memory[call][0]} MB here, {memory[call][1]} MB in workers")

        # With a query at every step, the same episode here and with the policy in its worker.
        with (
            galahad.Evaluator(CELL | {"env.chunk_size": 1}, out, quiet=True) as here,
            galahad.Evaluator(CELL | {"env.chunk_size": 1}, out, quiet=True) as there,
        ):
            pairs = [(timed(here, still)[1], timed(there, "idle")[1]) for _ in range(16)][1:]
        extra = statistics.median(first - second for first, second in pairs) / STEPS
        print(f"Added to a query without images: {1000 * extra:.2f} ms")


if __name__ == "__main__":
    main()
