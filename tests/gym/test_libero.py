"""The Gymnasium env, in the real simulator."""

from functools import partial

import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv

import galahad
from tests.gym.driving import assert_same_as_evaluate

pytestmark = pytest.mark.simulator

CELL = {"task.names": ["milk"], "task.trials": 1, "swap.to": "orange_juice_1", "swap.step": 7}
SHORT = CELL | {"env.max_steps": 24, "env.settle_steps": 2, "env.render_size": 64}


def test_it_gives_evaluates_states_and_pixels_and_its_record_passes_the_audit(tmp_path):
    keys = SHORT | {"perturb": "camera"}
    recorded = assert_same_as_evaluate(keys, tmp_path, {})
    assert galahad.load(recorded).audit(quiet=True).agrees


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_vector_env_can_be_forked_from_a_process_that_has_drawn():
    make = partial(galahad.make_env, SHORT, cameras=["wrist"])
    chunk = np.full((5, 7), 0.3)
    with make() as env:
        env.reset()
        expected = env.step(chunk)[0]
    vector = AsyncVectorEnv([make])
    try:
        vector.reset_async()
        vector.reset_wait(timeout=600)
        seen = vector.step(chunk[None])[0]
    finally:
        vector.close(timeout=0)
    np.testing.assert_equal({key: values[0] for key, values in seen.items()}, expected)
