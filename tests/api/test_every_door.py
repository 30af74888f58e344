"""One seeded policy gives the same episodes however it reaches the simulator."""

import pytest

import galahad
from galahad.policies.adapting import as_policy
from tests.api.test_evaluate import FAKE, OPTIONS, traces
from tests.policies.remote.served import serving
from tests.user_options.wanderer import Wanderer, wander

pytestmark = pytest.mark.slow


def test_an_object_a_function_a_class_and_a_server_agree_on_one_worker_and_two(tmp_path):
    found = {}
    with (
        serving(lambda: as_policy(Wanderer())) as port,
        galahad.Evaluator(FAKE, tmp_path, **OPTIONS) as evaluator,
    ):
        doors = {
            "object": (Wanderer(), []),
            "function": (wander, []),
            "class": ("wanderer", []),
            "server": ("openpi", [f"policy.port={port}", "env=libero"]),
        }
        for workers in (1, 2):
            for name, (policy, keys) in doors.items():
                results = evaluator.run(policy, [*keys, f"executor.workers={workers}"])
                assert results.complete
                found[name, workers] = traces(results.folder)
    first, second = expected = found["object", 1]
    assert first != second
    assert [door for door, each in found.items() if each != expected] == []
