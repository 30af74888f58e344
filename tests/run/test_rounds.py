"""Any first part of a run covers its tasks, and few simulators are built for that."""

import heapq
import random
from collections import Counter

import pytest

from galahad.api.results import load
from galahad.errors import InputError
from galahad.records.rounds import rounds_of
from galahad.records.run import Run
from galahad.run.execution import Execution
from galahad.run.world_cache import KEPT_WORLDS, stages_of
from galahad.workers.pool import _Backlog
from tests.command import DRIFTER, fake_run
from tests.fake_world import FakeSimulator, FakeWorld
from tests.run.in_process import plan

PLAIN = ("swap=none", "env.settle_steps=0", "env.max_steps=3")
TWO_SUITES = "task.suite=[libero_object,libero_goal]"


def scenes(rounds):
    return [{each.scene for each in episodes} for episodes in rounds]


def played(folder):
    by_id = {each.episode_id: each for each in Run(folder).manifest.plan}
    return [by_id[each.episode_id] for each in Run(folder).attempts()]


@pytest.fixture
def worlds(monkeypatch):
    """How many simulators were built, and the most that were open at once."""
    counts, build = Counter(), FakeSimulator.open

    def counting(simulator, task):
        counts.update(built=1, open=1)
        counts["most"] = max(counts["most"], counts["open"])
        return build(simulator, task)

    monkeypatch.setattr(FakeSimulator, "open", counting)
    monkeypatch.setattr(FakeWorld, "close", lambda world: counts.subtract(open=1))
    return counts


@pytest.mark.parametrize("sizes", [("task.trials=2", "task.trials=5"), ("sample=40", "sample=90")])
def test_a_larger_plan_begins_with_the_rounds_of_a_smaller(sizes):
    keys = ("swap=none", "repeats=2", TWO_SUITES, "task.trials=20")
    small, large = (rounds_of(plan(*keys, size)) for size in sizes)
    assert small == large[:2]
    assert [len(each) for each in scenes(small)] == [20, 20] and len(small[0]) == 40


@pytest.mark.parametrize(
    ("typed", "rows"), [("3-5", [3, 4, 5]), ("7-7", [7]), ("[0-1,9]", [0, 1, 9]), ("5-3", None)]
)
def test_trials_take_a_range_with_both_its_ends(typed, rows):
    keys = ("task.names=[milk]", f"task.trials={typed}")
    if rows:
        assert [each.trial for each in plan(*keys)] == rows
    else:
        with pytest.raises(InputError, match="25-49"):
            plan(*keys)


def test_a_lone_worker_plays_round_by_round_and_builds_each_task_once(tmp_path, worlds):
    fake_run(tmp_path, *DRIFTER, *PLAIN, "task.trials=3")
    assert [each.trial for each in played(tmp_path)] == [0] * 10 + [1] * 10 + [2] * 10
    assert worlds["built"] == 10


def test_more_tasks_than_are_kept_are_played_in_growing_passes(tmp_path, worlds):
    fake_run(tmp_path, *DRIFTER, *PLAIN, TWO_SUITES, "task.trials=6")
    assert [each.trial for each in played(tmp_path)] == [*sorted([0, 1, 2, 3] * 20), *[4, 5] * 20]
    assert worlds["most"] == KEPT_WORLDS and worlds["built"] <= 20 + 4 * 11


@pytest.mark.parametrize(
    "executor", [["executor.batch=4"], ["executor.batch=2", "+executor.models=2"]]
)
def test_batches_and_replicas_play_in_rounds(tmp_path, executor):
    fake_run(tmp_path, *PLAIN, "policy=stateless", "task.trials=8", "executor.workers=2", *executor)
    assert len({each.task for each in played(tmp_path)[:40]}) == 10


def test_a_run_that_is_stopped_is_rated_on_its_whole_rounds(tmp_path, monkeypatch):
    run, saved = Execution.run, []

    def stop(rows):
        saved.extend(rows)
        return len(saved) == 13

    def stopping(self, groups, amend, on_saved, *_):
        run(self, groups, amend, on_saved, stop)

    monkeypatch.setattr(Execution, "run", stopping)
    keys = ("swap=none", "env.max_steps=60", "task.trials=50")
    fake_run(tmp_path, *DRIFTER, *keys, code=1)
    metrics = load(tmp_path).metrics
    assert len(saved) == 13 and metrics["missing"] > 0
    assert metrics["n"] == metrics["ok"] // 10 * 10 > 0


@pytest.mark.parametrize(("workers", "threads"), [(4, 4), (16, 16), (4, 16)])
def test_workers_keep_to_few_tasks_and_none_runs_far_ahead(workers, threads):
    """In simulated time, with tasks that differ threefold in length."""
    episodes, draw = plan("swap=none", TWO_SUITES, "task.trials=50"), random.Random(0)
    stages = stages_of(episodes, workers * KEPT_WORLDS, threads)
    seconds = {each.task: draw.uniform(1, 3) for each in episodes}
    episodes.sort(key=lambda each: each.trial)
    backlog = _Backlog(episodes, lambda e: e.task, lambda e: stages[e.episode_id], workers)
    jobs = [backlog.jobs_for(thread % workers) for thread in range(threads)]
    free, begun, built = [(0.0, thread) for thread in range(threads)], Counter(), set()
    while free:
        now, thread = heapq.heappop(free)
        if episode := next(jobs[thread], None):
            heapq.heappush(free, (now + seconds[episode.task] * draw.uniform(0.5, 1.5), thread))
            built.add((thread % workers, episode.task))
            begun[episode.task] += 1
            assert begun[episode.task] - min(begun[task] for task in seconds) <= 2
    assert set(begun.values()) == {50}
    assert max(Counter(worker for worker, _ in built).values()) <= KEPT_WORLDS
