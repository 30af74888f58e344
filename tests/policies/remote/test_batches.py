"""A run with episodes in flight, against `galahad serve --batch`."""

import re

import pytest

import galahad
from galahad.errors import GalahadError
from galahad.policies.adapting import as_policy
from galahad.records.run import Run
from tests.api.test_evaluate import FAKE, OPTIONS, traces
from tests.policies.remote.served import serving
from tests.user_options.wanderer import Herd, Stateless

pytestmark = pytest.mark.slow
CELLS = FAKE | {"task.names": ["milk"], "task.trials": 5, "env": "libero", "env.render_size": 16}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return galahad.Evaluator(CELLS, tmp_path_factory.mktemp("alone"), **OPTIONS).run(Herd()).folder


def served_run(policy, folder):
    with serving(lambda: as_policy(policy), batch=3, render_size=16) as port:
        keys = {"policy.port": port, "executor.batch": 3}
        return galahad.Evaluator(CELLS, folder, **OPTIONS).run("openpi", keys)


def test_a_runs_episodes_meet_in_the_servers_batches_and_keep_their_own_memory(tmp_path, alone):
    class Noting(Herd):
        largest = 0

        def act_batch(self, observations):
            if observations[0].step > observations[0].chunk_size:  # No trial goes that far.
                self.largest = max(self.largest, len(observations))
            return super().act_batch(observations)

    results = served_run(herd := Noting(), tmp_path)
    assert traces(results.folder) == traces(alone) and results.episodes.reproducible.all()
    assert 1 < herd.largest <= 3


def faulty(kind, victim):
    """Its batches raise once they hold a later query of the episode whose seed is `victim`."""

    class Faulty(kind):
        def act_batch(self, observations):
            chunks = super().act_batch(observations)  # So the others' memory has moved on.
            if any(each.seed == victim and each.step for each in observations):
                raise ValueError("odd prompt")
            return chunks

    return Faulty()


def same_episodes(one, other):
    return [a == b for a, b in zip(traces(one), traces(other), strict=True)]


def test_a_stateless_batch_that_raises_is_the_error_of_one_episode(tmp_path):
    alone = galahad.Evaluator(CELLS, tmp_path / "alone", **OPTIONS).run(Stateless()).folder
    victim = Run(alone).manifest.plan[1].policy_seed
    with pytest.warns(UserWarning, match="1 of 5 episodes ended in an error"):
        folder = served_run(faulty(Stateless, victim), tmp_path / "served").folder
    assert same_episodes(folder, alone) == [index != 1 for index in range(5)]


def test_a_batch_with_state_that_raises_stops_the_run_until_each_is_asked_alone(tmp_path, alone):
    herd = faulty(Herd, Run(alone).manifest.plan[1].policy_seed)
    with serving(lambda: as_policy(herd), batch=3, render_size=16) as port:
        keys = {"policy.port": port, "executor.batch": 3}
        with pytest.raises(GalahadError, match="odd prompt") as stop:
            galahad.Evaluator(CELLS, tmp_path, **OPTIONS).run("openpi", keys)
        folder, advised = stop.value.results.folder, re.findall(r"executor\S+=1", str(stop.value))
        assert all(row.status == "ok" for row in Run(folder).rows())
        with pytest.warns(UserWarning, match="1 of 5 episodes ended in an error"):
            galahad.resume(folder, overrides=[*advised, "same_weights=true"], quiet=True)
    assert same_episodes(folder, alone) == [index != 1 for index in range(5)]


def test_a_server_that_runs_out_of_memory_stops_the_run_and_costs_no_episode(tmp_path):
    class Growing(Herd):
        def act_batch(self, observations):
            if len(observations) > 1 and observations[0].step > observations[0].chunk_size:
                raise MemoryError
            return super().act_batch(observations)

    with pytest.raises(GalahadError, match="Lower --batch"):
        served_run(Growing(), tmp_path)
    (manifest,) = tmp_path.rglob("manifest.json")
    assert all(row.status == "ok" for row in Run(manifest.parent).rows())
