"""A run with episodes in flight, against `galahad serve --batch`."""

import pytest

import galahad
from galahad.errors import GalahadError
from galahad.policies.adapting import as_policy
from galahad.records.run import Run
from tests.api.test_evaluate import FAKE, OPTIONS, traces
from tests.policies.remote.served import serving
from tests.user_options.wanderer import Herd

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


def test_a_batch_that_raises_is_the_error_of_one_episode(tmp_path, alone):
    victim = Run(alone).manifest.plan[1].policy_seed

    class Faulty(Herd):
        def act_batch(self, observations):
            chunks = super().act_batch(observations)  # So the others' memory has moved on.
            if any(each.seed == victim and each.step for each in observations):
                raise ValueError("odd prompt")
            return chunks

    with pytest.warns(UserWarning, match="1 of 5 episodes ended in an error"):
        folder = served_run(Faulty(), tmp_path).folder
    same = [a == b for a, b in zip(traces(folder), traces(alone), strict=True)]
    assert same == [index != 1 for index in range(5)]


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
