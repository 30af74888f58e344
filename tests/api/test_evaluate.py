"""A policy that is already in memory, evaluated from Python."""

import json
import logging
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import galahad
from galahad.api.endings import RunStopped
from galahad.errors import FatalError, GalahadError, InputError
from galahad.policies.base import Belief, EpisodeReport, Finish
from galahad.records.run import Run
from galahad.records.schema import PolicyTraits
from tests.command import USER_OPTIONS, environment, fake_run
from tests.user_options.wanderer import Wanderer, wander

pytestmark = pytest.mark.slow

SHORT = {"task.names": ["milk", "butter"], "env.max_steps": 25, "env.settle_steps": 2}
FAKE = SHORT | {"sim": "fake", "executor": "inline", "audit": "none"}
OPTIONS = {"config_dirs": [USER_OPTIONS], "quiet": True}


@pytest.fixture
def run(tmp_path):
    """Runs in the fake world. An evaluator draws no page, so it is the quicker door."""
    with galahad.Evaluator(FAKE, tmp_path / "runs", **OPTIONS) as evaluator:
        yield evaluator.run


@pytest.mark.parametrize("policy", [wander, "idle", None])
def test_an_experiment_that_is_a_sweep_is_not_played_as_one_run(run, policy):
    with pytest.raises(InputError, match=r"sweep of 24 jobs.* such as swap=at_step latency"):
        run(policy, {"experiment": "latency"})


def test_one_job_of_such_an_experiment_can_be_chosen(run):
    job = {"swap": "none", "latency.mode": "hold", "latency.steps": 2, "task.trials": 1}
    results = run(wander, {"experiment": "latency", **job})
    assert [each.latency.steps for each in Run(results.folder).manifest.plan] == [2, 2]


def traces(folder):
    run = Run(folder)
    files = (run.episode_files(row.episode_id) for row in run.rows())
    return [[each[name] for name in ("actions.npy", "eef.npy", "traj.npz")] for each in files]


def children():
    tasks = Path("/proc/self/task").iterdir()
    return {pid for task in tasks for pid in (task / "children").read_text().split()}


def test_an_object_a_function_and_a_class_of_the_config_give_the_same_episodes(run, tmp_path):
    class InBatches:
        def act_batch(self, observations):
            return [wander(each) for each in observations]

    expected = traces(run("wanderer").folder)
    assert len(expected) == 2 and expected[0] != expected[1]
    for policy in (Wanderer(), wander, InBatches()):
        assert traces(run(policy).folder) == expected
    real_workers = {"executor": "local", "executor.workers": 2}
    assert traces(run(Wanderer(), real_workers).folder) == expected
    keys = ("task.names=[milk,butter]", "env.max_steps=25", "env.settle_steps=2")
    fake_run(tmp_path / "command", *keys, "policy=wanderer")
    assert traces(tmp_path / "command") == expected


def test_it_is_called_on_the_callers_thread_one_episode_at_a_time(run):
    class Spy:
        lock = threading.Lock()  # So that it can't be pickled.

        def __init__(self):
            self.calls, self.threads = [], set()

        def reset(self, seed):
            self.calls.append(seed)

        def act(self, observation):
            self.threads.add(threading.get_ident())
            self.calls.append(observation.seed)
            return np.zeros((5, 7))

        def notify(self, event):
            pass

    spy = Spy()
    results = run(spy, {"executor.workers": 2, "task.trials": 3})
    assert spy.threads == {threading.get_ident()}
    assert np.count_nonzero(np.diff(spy.calls)) == 5 and len(set(spy.calls)) == 6
    assert set(results.episodes.policy) == {"Spy"} and results.metrics["n"] == 6


def read_everything(observation):
    things = observation.things
    return [
        *(observation.state, observation.robot.joint_pos, observation.image("wrist")),
        *(observation.rgb("agentview", 32), observation.depth("wrist", 32)),
        observation.mask("milk_1", "agentview", 64),
        observation.calibration("wrist", 32).camera_to_world,
        *(things["milk_1"].position, things["milk_1"].boxes[0].center),
        *(things["milk_1"].finger_contact, things["milk_1"].quat, observation.robot.eef_pos),
        *(observation.robot.eef_quat, observation.robot.gripper_qpos),
    ]


class Reader:
    """Its actions depend on all that it can read. It then overwrites the arrays in `spoils`."""

    traits = PolicyTraits(privileged=True)

    def __init__(self, spoils=()):
        self.spoils, self.chunk, self.place = spoils, np.zeros((4, 7)), np.zeros(3)

    def act(self, observation):
        arrays = read_everything(observation)
        total = sum(float(each.sum()) for each in arrays) + int(observation.state_hash[:4], 16)
        for index in self.spoils:
            arrays[index][...] = 1
        self.chunk[:] = np.sin(total)
        self.place = self.place if self.spoils else np.zeros(3)
        return self.chunk if self.spoils else self.chunk.copy()

    def belief(self):
        self.place[:] = self.chunk[0, 0]
        return Belief("milk", self.place)


@pytest.fixture(scope="module")
def in_a_worker():
    from galahad.config.compose import compose
    from galahad.experiment.plan import make_plan
    from galahad.run.groups import GroupJob
    from galahad.run.worker import RolloutWorker

    config = compose(FAKE | {"task.names": ["milk"]}, [USER_OPTIONS])
    runner, (episode,) = RolloutWorker(config), make_plan(config)

    def play(policy):

        from galahad.policies.adapting import as_policy

        runner._policy = as_policy(policy)
        (record,) = runner.run(GroupJob([episode], runner.readiness().setup)).records
        assert record.meta.error is None
        return [record.files()[name] for name in ("actions.npy", "eef.npy", "traj.npz")]

    return play


def test_it_can_read_all_that_a_policy_in_a_worker_can(run, in_a_worker):
    assert traces(run(Reader(), {"task.names": ["milk"]}).folder) == [in_a_worker(Reader())]


@settings(max_examples=10)
@given(spoils=st.sets(st.integers(0, 13), min_size=1))
def test_a_policy_cannot_change_a_record(in_a_worker, spoils):
    assert in_a_worker(Reader(spoils)) == in_a_worker(Reader())


def test_reads_from_several_threads_get_their_own_replies(run):
    sizes = [8, 16, 24, 32] * 4

    def eager(observation):
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(lambda n: len(observation.rgb("wrist", n)), sizes)) == sizes
        return np.zeros((10, 7))

    assert run(eager, {"executor": "local"}).complete


def test_an_observation_that_is_kept_cannot_be_read_later(run):
    kept = []

    def late(observation):
        kept.append(observation)
        return np.zeros((10, 7)) * (kept[-2].image("wrist")[0, 0, 0] if observation.step else 0)

    with pytest.warns(UserWarning, match="after the world had moved on"):
        assert set(run(late).episodes.status) == {"error"}


def test_what_a_policy_raises_is_an_error_row_and_is_logged_with_its_traceback(run):
    def odd(observation):
        if "butter" in observation.instruction and observation.step == 0:
            raise ValueError("odd \udc80 prompt")
        return np.zeros((10, 7))

    with pytest.warns(UserWarning, match="1 of 2 episodes ended in an error"):
        results = run(odd, {"executor": "local"})
    assert results.episodes.error.dropna().tolist() == ["ValueError: odd \\udc80 prompt"]
    assert "in odd" in (results.folder / "logs" / "worker-0.log").read_text()


def test_odd_values_in_a_report_stop_nothing(run):
    class Odd:
        def act(self, observation):
            return Finish(False, "gave \ud800 up")

        def end_episode(self):
            return EpisodeReport({"loss": np.nan, "note": "\udc80", "change": 3})

    row = Run(run(Odd()).folder).rows()[0]
    assert (row.status, row.end_reason) == ("ok", "gave \\ud800 up")
    assert row.model_extra == {"loss": None, "note": "\\udc80", "reported_change": 3}


def test_a_run_that_must_stop_raises_and_can_be_resumed_with_the_policy(run):
    class Flaky(Wanderer):
        fingerprint, down = "v1", True

        def act(self, observation):
            if self.down:
                raise FatalError("The server is down.")
            return wander(observation)

    policy = Flaky()
    with pytest.raises(RunStopped, match="The server is down") as stop:
        run(policy)
    folder, policy.down = stop.value.results.folder, False
    with pytest.raises(InputError, match="Pass it in Python"):
        galahad.resume(folder, retry_errors=True, quiet=True)
    policy.fingerprint = "v2"
    with pytest.raises(InputError, match="weights"):
        galahad.resume(folder, policy, retry_errors=True, quiet=True)
    policy.fingerprint = "v1"
    assert galahad.resume(folder, policy, retry_errors=True, quiet=True).complete
    assert traces(folder) == traces(run(policy).folder)


def test_a_lost_worker_is_replaced_and_the_episode_played_again(run):
    class Killer(Wanderer):
        armed = True

        def act(self, observation):
            if self.armed and observation.step > 10:  # The check before the run asks up to 10.
                self.armed = False
                for pid in children() - before:
                    os.kill(int(pid), signal.SIGKILL)
            return wander(observation)

    before = children()
    results = run(Killer(), {"executor": "local"})
    assert "worker_lost" in [each.result for each in Run(results.folder).attempts()]
    assert traces(results.folder) == traces(run(Wanderer()).folder)


def test_warm_workers_are_kept_and_log_into_each_runs_folder(tmp_path):
    before = children()
    keys = FAKE | {"executor": "local", "executor.workers": 2}
    with galahad.Evaluator(keys, tmp_path, **OPTIONS) as evaluator:
        first, workers = evaluator.run(Wanderer()), children() - before
        with pytest.warns(UserWarning):
            second = evaluator.run(lambda observation: 1 / 0, {"swap.step": 3})
        assert len(workers) == 2 and children() - before == workers
    assert children() <= before
    logs = [(each.folder / "logs" / "worker-0.log").read_text() for each in (first, second)]
    assert ["ZeroDivisionError" in text for text in logs] == [False, True]
    assert set(second.episodes.planned_step) == {3}


def test_weights_that_cannot_be_told_keep_runs_apart(run):
    class Stated(Wanderer):
        fingerprint = "a"

    apart = galahad.load(run(wander).folder, run(wander, {"task.trials": [1]}).folder)
    assert apart.episodes.label.nunique() == 2
    assert any("never pooled" in caveat for caveat in apart.summary["caveats"])
    pooled = galahad.load(run(Stated()).folder, run(Stated(), {"task.trials": [1]}).folder)
    assert pooled.episodes.label.nunique() == 1


class Noisy:
    """It draws from the global generators, and seeds none."""

    def act(self, observation):
        noise = random.random() + np.random.rand()  # noqa: NPY002
        return np.full((observation.chunk_size, 7), noise / 10)


def test_the_global_generators_are_seeded_for_each_episode(run):
    both = run(Noisy(), {"task.names": ["milk"], "task.trials": 2})
    alone = run(Noisy(), {"task.names": ["milk"], "task.trials": [1]})
    first, second = traces(both.folder)
    assert [second] == traces(alone.folder) and first[0] != second[0]
    assert both.episodes.reproducible.all()


def test_a_reset_that_seeds_leaves_the_callers_generators_as_they_were(run):
    class Seeding(Noisy):
        def reset(self, seed):
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002

    before, processes = surroundings(), children()
    run(Seeding())
    assert surroundings() == before and children() <= processes


def surroundings():
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)]
    loggers = [list(logging.root.handlers), logging.root.level, logging.lastResort]
    randomness = [random.getstate(), np.random.get_state()[1].tobytes()]  # noqa: NPY002
    streams = [sys.stdout, sys.stderr, list(sys.argv), list(sys.path)]
    return [Path.cwd(), dict(os.environ), *handlers, *loggers, *randomness, *streams]


@pytest.mark.parametrize("ending", [None, KeyboardInterrupt, InputError])
def test_the_caller_is_left_as_it_was(tmp_path, capsys, ending):
    def policy(observation):
        if ending is KeyboardInterrupt and observation.step > 10:  # So the run has begun.
            raise KeyboardInterrupt
        return wander(observation)

    keys = FAKE | {"executor": "local", "task.trials": 99 if ending is InputError else 1}
    before, processes = surroundings(), children()
    if ending is None:
        results = galahad.evaluate(policy, keys, tmp_path / "run", **OPTIONS)
        assert (results.folder / "report.html").exists() and not (results.folder / "wandb").exists()
    else:
        with pytest.raises(ending):
            galahad.evaluate(policy, keys, tmp_path / "run", **OPTIONS)
    assert surroundings() == before
    assert children() <= processes  # One of an earlier test may have ended.
    assert capsys.readouterr() == ("", "")
    if ending is KeyboardInterrupt:
        assert "Interrupted" in Run(tmp_path / "run").status().cause


@pytest.mark.parametrize(
    ("policy", "overrides", "cause"),
    [
        (Wanderer, {}, r"Wanderer\(\)"),
        (3, {}, "none of these"),
        (wander, {"policy": "idle"}, "nothing to set"),
        ("obediant", {}, "obedient"),
        (wander, {"swap.stepp": 1}, "swap.step"),
    ],
)
def test_a_refusal_raises_and_leaves_no_folder(tmp_path, policy, overrides, cause):
    with pytest.raises(GalahadError, match=cause):
        galahad.evaluate(policy, FAKE | overrides, tmp_path / "run", **OPTIONS)
    assert not (tmp_path / "run").exists()


def test_a_run_says_what_the_policy_will_be_told(tmp_path, capsys):
    evaluator = galahad.Evaluator(FAKE, tmp_path, config_dirs=[USER_OPTIONS])
    evaluator.run(wander)
    shown = capsys.readouterr().out
    assert "Contract env=libero" in shown and "instruction: 'pick up the" in shown


def test_importing_galahad_loads_nothing_heavy():
    code = "import galahad, json, sys; print(json.dumps(list(sys.modules)))"
    shown = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True)
    heavy = {"numpy", "pandas", "pydantic", "hydra", "matplotlib", "wandb", "mujoco", "rich"}
    assert not heavy & set(json.loads(shown))
