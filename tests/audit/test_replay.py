"""The audit's reused, renderless env against LIBERO as an evaluator builds it."""

import subprocess
import sys

import numpy as np
import pytest

from galahad.audit.replay import ReplaySpec, StockReplayer
from galahad.errors import InputError
from galahad.tasks.catalog import find_task
from galahad.tasks.installation import import_libero_envs
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

SETTLE_ACTION = (0.0,) * 6 + (-1.0,)
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (12, 7))


class Evaluator:
    """The design's sequence in a new env with a renderer. Hosted, since it opens a GL context."""

    def play(self, bddl, state, env_seed, actions):
        env = import_libero_envs().OffScreenRenderEnv(bddl_file_name=bddl, use_camera_obs=False)
        env.seed(env_seed)
        env.reset()
        env.set_init_state(state)
        rows = [env.step(action)[0] for action in [*np.tile(SETTLE_ACTION, (3, 1)), *actions]][2:]
        fixtures = [env.env.obj_body_id[name] for name in env.env.fixtures_dict]
        return rows, env.sim.data.body_xpos[fixtures], env.get_sim_state()


def script(task, trial, env_seed, actions):
    return ReplaySpec(task.suite, task.name, trial, env_seed, 3, SETTLE_ACTION, actions.tobytes())


@pytest.fixture(scope="module")
def task():
    """Its init has `open` and `turnon` predicates, whose samplers pile up over resets."""
    task = find_task("libero_10", "KITCHEN_SCENE4")
    assert any(predicate[0] == "open" for predicate in task.problem.init)
    return task


@pytest.fixture(scope="module")
def replayer():
    return StockReplayer()


@pytest.mark.simulator
@pytest.mark.long
def test_a_reused_env_equals_a_new_one_with_a_renderer(task, replayer, tmp_path):
    with Pool(LocalExecutor(), Evaluator, tmp_path) as pool:
        rows, fixtures, state = pool.call(
            "play", str(task.bddl_path), task.init_states[1], 7, ACTIONS
        )
    first = replayer.replay((script(task, 1, 7, ACTIONS), set())).arrays
    other = replayer.replay((script(task, 0, 8, np.ones((3, 7))), set())).arrays
    again = replayer.replay((script(task, 1, 7, ACTIONS), set())).arrays

    assert not np.array_equal(other["body_pos"][0, -len(fixtures) :], fixtures)
    for arrays in (first, again):
        assert np.array_equal(arrays["final_state"], state)
        assert np.array_equal(arrays["eef"], [row["robot0_eef_pos"] for row in rows])
        assert np.array_equal(arrays["body_pos"][-1, -len(fixtures) :], fixtures)
        bowl = arrays["body_names"].tolist().index("akita_black_bowl_1")
        observed = [row["akita_black_bowl_1_pos"] for row in rows]
        assert np.array_equal(arrays["body_pos"][:, bowl], observed)


@pytest.mark.simulator
def test_a_predicate_that_libero_lacks_is_refused(task, replayer):
    with pytest.raises(InputError, match=r"can't evaluate inside\(wine_bottle_1"):
        replayer.replay((script(task, 0, 0, ACTIONS), {(("inside", "wine_bottle_1", "nothing"),)}))


def test_the_audit_imports_nothing_from_the_rollout_or_the_scoring():
    program = """
import importlib, pkgutil, sys
import galahad.audit, galahad.api.auditing
for module in pkgutil.iter_modules(galahad.audit.__path__, "galahad.audit."):
    importlib.import_module(module.name)
print(*(name for name in sys.modules if name.startswith("galahad.")))
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "galahad.audit.outcomes" in loaded
    packages = {name.split(".")[1] for name in loaded}
    assert not packages & {"sim", "scoring", "experiment", "policies", "reporting"}
