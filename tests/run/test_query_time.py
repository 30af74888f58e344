"""The time of a query, on a clock that only the test's policy and cameras move."""

import json
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import galahad
from galahad.records.query_time import QueryTime
from galahad.records.run import Run
from galahad.records.schema import Attempt
from galahad.sim import stopwatch
from tests.api.test_evaluate import FAKE, OPTIONS
from tests.command import tree_bytes
from tests.fake_world import FakeWorld
from tests.policies.remote.served import serving
from tests.policies.remote.stateful import Stateful

pytestmark = pytest.mark.slow

KEYS = FAKE | {"task.trials": 2, "env.render_size": 32}


class Clock(threading.local):
    now = 0.0


CLOCK = Clock()


@pytest.fixture(autouse=True)
def _clock(monkeypatch):
    render = FakeWorld.render

    def slow_render(*arguments):
        CLOCK.now += 1
        return render(*arguments)

    monkeypatch.setattr(stopwatch, "perf_counter", lambda: CLOCK.now)
    monkeypatch.setattr(FakeWorld, "render", slow_render)


class Slow:
    fingerprint = "no weights"

    def __init__(self, seconds):
        self.seconds = seconds

    def act(self, observation):
        observation.image("agentview")
        CLOCK.now += self.seconds if observation.step else 30  # As a first call that compiles.
        return np.zeros((5, 7))


class SlowTogether(Slow):
    def act_batch(self, observations):
        CLOCK.now += self.seconds
        return [np.zeros((5, 7)) for _ in observations]


def run(folder, policy, **keys):
    return galahad.Evaluator(KEYS | keys, folder, **OPTIONS).run(policy).folder


def time_in(folder):
    (found,) = json.loads((folder / "summary.json").read_text())["query_time"]
    return found["ms"], found["steps"], found["at_once"]


def test_it_is_the_models_own_time_and_changes_no_record(tmp_path):
    slow, quick = run(tmp_path / "a", Slow(0.12)), run(tmp_path / "b", Slow(0.01))
    assert (time_in(slow), time_in(quick)) == ((120, 3, 1), (10, 1, 1))
    assert tree_bytes(slow) == tree_bytes(quick)
    said = "A query took 120 ms, which on a robot would be latency.steps=3."
    assert said in (slow / "galahad.log").read_text()


def test_each_query_of_a_batch_waits_for_all_of_it(tmp_path):
    ms, steps, at_once = time_in(run(tmp_path, SlowTogether(0.2), **{"executor.batch": 4}))
    assert (ms, steps) == (200, 4) and at_once > 1


def test_a_policy_with_a_queue_is_timed_only_when_it_chooses_anew(tmp_path):
    class Queued(Slow):
        left = 0

        def reset(self, seed):
            self.left = 0

        def notify(self, event):
            self.left = 0

        def queued_actions(self):
            return self.left

        def act(self, observation):
            CLOCK.now += 0 if self.left else self.seconds
            self.left = (self.left or 5) - 1
            return np.zeros((1, 7))

    assert time_in(run(tmp_path, Queued(0.3))) == (300, 6, 1)


def test_a_servers_time_is_that_of_its_model_without_the_drawing(tmp_path, monkeypatch):
    class Served(Stateful):
        def act(self, observation):
            CLOCK.now += 0 if self.queue else 0.23
            return super().act(observation)

    monkeypatch.setattr(f"{__name__}.CLOCK", SimpleNamespace(now=0.0))  # One for all threads.
    with serving(Served) as port:
        keys = {"policy.port": port, "env": "libero", "env.render_size": 256, "executor": "inline"}
        assert time_in(run(tmp_path, "openpi", **keys)) == (230, 5, 1)


@pytest.mark.parametrize("keys", [{}, {"env.chunk_size": 1}])
def test_a_queue_that_is_not_counted_is_not_timed(tmp_path, keys):
    class Uncounted(Slow):
        def reset(self, seed):
            pass

        def notify(self, event):
            pass

        def act(self, observation):
            CLOCK.now += 0 if observation.step % 5 else self.seconds
            return np.zeros(7)

    folder = run(tmp_path, Uncounted(0.3), **keys)
    assert json.loads((folder / "summary.json").read_text())["query_time"] == []
    assert "A query took" not in (folder / "galahad.log").read_text()


def test_a_resume_keeps_the_times_of_the_episodes_that_it_keeps(tmp_path):
    folder = run(tmp_path, Slow(0.12))
    rows = folder / "episodes.jsonl"
    rows.write_text("".join(rows.read_text().splitlines(keepends=True)[:2]))
    galahad.resume(folder, policy=Slow(0.02))
    assert len(Run(folder).attempts()) == 6 and time_in(folder) == (70, 2, 1)
    assert "took 70 ms" in (folder / "galahad.log").read_text()


def test_attempts_of_an_older_release_have_no_time():
    assert (
        QueryTime.of([Attempt(episode_id="a", result="ok", cause=None, ended="", seconds=1)])
        is None
    )
