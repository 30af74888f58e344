"""Episodes that begin alike compute those steps once, and no byte shows it."""

import pickle
import re
import signal
import weakref
from collections import Counter

import numpy as np
import pytest

import galahad
from galahad.api.endings import RunStopped
from galahad.config.compose import compose
from galahad.experiment.plan import group_episodes, make_plan
from galahad.policies.adapting import as_policy
from galahad.policies.base import EpisodeReport, Finish
from galahad.records.run import Run
from galahad.records.schema import PolicyTraits
from galahad.run.groups import GroupJob, GroupResult
from galahad.run.prefix import Prefix, PrefixWorld
from galahad.run.prefix_cache import PrefixCache
from galahad.tasks.catalog import find_task
from tests.command import USER_OPTIONS, fake_run, galahad_here, run_into, tree_bytes
from tests.fake_world import FakeWorld
from tests.inline_executor import Death
from tests.policies.remote.served import serving
from tests.shared_worlds import shared_world
from tests.user_options.wanderer import Herd, Stateless, wander

MATRIX = {
    **{"sim": "fake", "executor": "inline", "audit": "none", "policy_seed": "per_scene"},
    **{"task.names": ["milk"], "task.trials": 2, "swap.n_decoys": 2},
    **{"swap": "at_steps", "swap.steps": [0, 6, 12]},
    **{"env.max_steps": 16, "env.settle_steps": 2, "env.chunk_size": 4, "env.render_size": 16},
}
AS_ARGUMENTS = [f"{key}={value}".replace(" ", "") for key, value in MATRIX.items()]
REAL_MATRIX = [
    *("--config-dir", USER_OPTIONS, "experiment=steerability", "policy=mortal"),
    *("task.names=[turn_on_the_stove]", "task.trials=2", "swap.steps=[0,3,7,11]"),
    *("swap.task=[bowl_on_the_plate,middle_drawer]", "env.max_steps=14"),
    *("env.settle_steps=2", "env.render_size=64", "env.resize=null"),
]
FIRST = "pick up the milk and place it in the basket"
UNSHARED = {"share_prefixes": False}
THOROUGH = pytest.mark.long
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    options = {"config_dirs": [USER_OPTIONS], "quiet": True}
    with galahad.Evaluator(MATRIX, tmp_path_factory.mktemp("runs"), **options) as evaluator:
        yield lambda policy, keys=None: evaluator.run(policy, keys or {}).folder


@pytest.fixture(scope="module")
def unshared(run):
    return tree_bytes(run(Stateless(), UNSHARED))


def log_of(folder):
    return "".join(path.read_text() for path in folder.rglob("*.log"))


def savings_of(folder):
    found = re.search(r"saved (\d+) of (\d+) queries, and (\d+) of (\d+) steps", log_of(folder))
    return tuple(map(int, found.groups())) if found else None


def prefix_queries(policy, folder):
    """For each step, how often a scene's first sentence was asked at it."""
    seeds = {each.policy_seed for each in Run(folder).manifest.plan}
    asked = Counter(each for each in policy.asked if each[0] in seeds and each[1] == FIRST)
    return {(step, count) for (_, _, step), count in asked.items()}


@pytest.mark.parametrize(("batch", "workers"), [(1, 1), (1, 2), (4, 2), (16, 3)])
def test_a_prefix_is_asked_once_and_checked_once_for_the_same_bytes(run, unshared, batch, workers):
    policy = Stateless()
    folder = run(policy, {"executor.batch": batch, "executor.workers": workers})
    assert tree_bytes(folder) == unshared
    assert prefix_queries(policy, folder) == {(0, 1), (4, 1), (8, 1)}


@pytest.mark.parametrize("batch", [4, 16])
def test_a_batch_changes_no_byte_without_sharing_either(run, unshared, batch):
    assert tree_bytes(run(Stateless(), UNSHARED | {"executor.batch": batch})) == unshared


def killed_and_resumed(folder, keys, queries, *resumed_with):
    """The policy ends the command's process with SIGKILL, in the middle of a batch."""
    (flag := folder.with_suffix(".flag")).touch()
    variables = {"KILL_FLAG": str(flag), "KILL_AFTER": str(queries)}
    run_into(folder, *keys, code=-signal.SIGKILL, env=variables)
    assert 0 < len(Run(folder).rows()) < len(Run(folder).manifest.plan)
    galahad_here("resume", folder, *resumed_with)
    return tree_bytes(folder)


def test_a_kill_in_a_batch_changes_no_byte(tmp_path):
    keys = ["--config-dir", USER_OPTIONS, *AS_ARGUMENTS, "policy=mortal", "task.trials=4"]
    fake_run(tmp_path / "alone", *keys, "share_prefixes=false")
    killed = killed_and_resumed(
        tmp_path / "run", [*keys, "executor.batch=4"], 70, "executor.batch=16"
    )
    assert killed == tree_bytes(tmp_path / "alone")


def test_the_run_counts_what_it_really_saved(run, monkeypatch):
    steps, step = [], FakeWorld.step
    monkeypatch.setattr(FakeWorld, "step", lambda *given: steps.append(step(*given)))
    monkeypatch.setattr(FakeWorld, "start", without_settling(FakeWorld.start))
    alone, sharing = Stateless(), Stateless()
    assert savings_of(run(alone, UNSHARED)) is None
    all_steps = len(steps)
    folder = run(sharing)
    saved_steps = all_steps - (len(steps) - all_steps)
    saved_queries = len(alone.asked) - len(sharing.asked)
    needed = len(alone.asked) - 3  # Three queries try the policy before the run.
    assert savings_of(folder) == (saved_queries, needed, saved_steps, all_steps)
    assert saved_queries == 6 and saved_steps > 30


def without_settling(start):
    return lambda world, trial, seed, *_: start(world, trial, seed, 0, ())


class Running:
    """Its generator runs on from query to query."""

    def __init__(self, **traits):
        self.traits = PolicyTraits(**traits)

    def reset(self, seed):
        self._generator = np.random.default_rng(seed)

    def act(self, observation):
        return self._generator.uniform(-1, 1, (observation.chunk_size, 7))


class KeepsItsSentence(Stateless):
    """It reads only the first sentence after a reset, and so would seem to follow every switch."""

    def reset(self, seed):
        self._sentence = None

    def act_batch(self, observations):
        (observation,) = observations
        self._sentence = observation.instruction = self._sentence or observation.instruction
        return [wander(observation)]


class KeepsItsStart(Stateless):
    """It starts afresh at step 0, as a policy without for_slot must, so no reset clears it."""

    def act_batch(self, observations):
        (observation,) = observations
        if observation.step == 0:
            self._first = observation.instruction
        observation.instruction = self._first
        return [wander(observation)]


class Reporting(Stateless):
    def reset(self, seed):
        self.asked = []

    def end_episode(self):
        return EpisodeReport({"queries": len(self.asked)})


class Queueing(Stateless):
    def queued_actions(self):
        return 1


class Quitting(Stateless):
    def act_batch(self, observations):
        done = Finish(complete=True)
        return [done if o.step >= 4 and o.instruction == FIRST else wander(o) for o in observations]


class Failing(Stateless):
    def act_batch(self, observations):
        if any(each.step == 8 and each.instruction == FIRST for each in observations):
            raise ValueError("odd prompt")
        return super().act_batch(observations)


@pytest.mark.filterwarnings("ignore:.*ended in an error")
@pytest.mark.parametrize(
    ("policy", "keys", "skips_queries", "note"),
    [
        (Running, {}, False, None),
        (lambda: Running(has_memory=False), {}, False, None),
        (lambda: Running(stateless=True), {}, False, "answered step 12 differently"),
        (KeepsItsSentence, {}, False, "answered step 12 differently"),
        pytest.param(
            KeepsItsSentence, {"counterfactual": True}, False, "differently", marks=THOROUGH
        ),
        (KeepsItsStart, {}, False, "differently after another episode's first query"),
        (Reporting, {}, False, "an end_episode report"),
        (Queueing, {}, False, "keeps a queue"),
        (Herd, {"executor.batch": 2, "swap.n_decoys": 3}, False, None),
        pytest.param(lambda: "skilled", {}, False, None, marks=THOROUGH),
        (Failing, {}, False, None),
        pytest.param(Quitting, {}, True, None, marks=THOROUGH),
        (Quitting, {"swap.on_old_goal": "continue"}, True, None),
        (Stateless, {"swap.queue": "drain"}, True, None),
        (Stateless, {"counterfactual": True}, True, None),
        (Stateless, {"repeats": 2, "sample": 5}, True, None),
        pytest.param(
            Stateless, {"swap.then": [{"step": 14, "command": "stop"}]}, True, None, marks=THOROUGH
        ),
    ],
)
def test_sharing_changes_no_episode(run, policy, keys, skips_queries, note):
    keys = keys | {"task.trials": 1}
    folder = run(policy(), keys)
    assert tree_bytes(folder) == tree_bytes(run(policy(), keys | UNSHARED))
    queries, _, steps, _ = savings_of(folder)
    assert (queries > 0) == skips_queries and steps > 0
    assert note in log_of(folder) if note else "stateless" not in log_of(folder)


def test_a_false_trait_that_shows_late_stops_the_run(run):
    class Sometimes(Stateless):
        def act_batch(self, observations):
            chunks = super().act_batch(observations)
            is_later_scene = observations[0].seed not in {seed for seed, *_ in self.asked[:4]}
            return [chunk + is_later_scene * len(self.asked) / 100 for chunk in chunks]

    with pytest.raises(RunStopped, match="may differ from those of share_prefixes=false") as stop:
        run(Sometimes())
    assert "may differ" in " ".join(Run(stop.value.results.folder).manifest.caveats)


@pytest.mark.parametrize("resumed", [False, True])
def test_a_false_trait_in_a_resumed_run_bears_on_the_rows_that_were_kept(resumed):
    config = compose(["task.names=[milk]", "swap=at_steps", "policy_seed=per_scene"])
    groups = group_episodes(make_plan(config))
    cache = PrefixCache(config, PolicyTraits(stateless=True))
    cache.add(groups, 1, has_others=resumed)
    cache.play(GroupJob(groups[-1], None), lambda job: GroupResult([], sign_of_state="has a queue"))
    assert cache.take_false_trait().bears_on_results == resumed


def test_a_policy_that_is_not_reproducible_is_asked_every_query(run):
    policy = Stateless()
    policy.traits = PolicyTraits(stateless=True, reproducible=False)
    folder = run(policy, {"task.trials": 1})
    assert prefix_queries(policy, folder) == {(0, 4), (4, 4), (8, 2)}


@pytest.mark.parametrize("fatal_step", [5, 40])
def test_a_lost_worker_changes_no_byte(run, unshared, monkeypatch, fatal_step):
    steps, step = [], FakeWorld.step

    def dying(world, action):
        steps.append(step(world, action))
        if len(steps) == fatal_step:
            raise Death

    monkeypatch.setattr(FakeWorld, "step", dying)
    folder = run(Stateless())
    assert "worker_lost" in (folder / "attempts.jsonl").read_text()
    assert tree_bytes(folder) == unshared


@THOROUGH
def test_a_policy_in_the_workers_shares_and_resumes_to_the_same_bytes(tmp_path):
    keys = [*AS_ARGUMENTS, "policy=stateless", "executor.workers=2", "task.trials=1"]
    assert "Shared prefixes saved 3 of 26 queries" in fake_run(tmp_path, *keys)
    whole, rows = tree_bytes(tmp_path), tmp_path / "episodes.jsonl"
    for shares in ("true", "false"):
        rows.write_text("".join(rows.read_text().splitlines(keepends=True)[:2]))
        shown = galahad_here("resume", tmp_path, f"share_prefixes={shares}")
        assert tree_bytes(tmp_path) == whole and ("Shared" in shown) == (shares == "true")


@THOROUGH
def test_a_served_policy_shares_too(run):
    contract = {"render_size": 16, "chunk_size": 4}
    with serving(lambda: as_policy(Stateless()), "openpi", **contract) as port:
        keys = {"task.trials": 1, "policy.port": port}
        shared, alone = (run("openpi", keys | more) for more in ({}, UNSHARED))
    assert tree_bytes(shared) == tree_bytes(alone) and savings_of(shared)[0] == 3
    assert Run(shared).manifest.serving["server"]["traits"]["stateless"]


@pytest.mark.parametrize("concurrency", [1, 4])
def test_few_prefixes_are_kept_however_long_the_run(concurrency):
    keys = ["task.names=[milk]", "task.trials=30", "swap=at_steps", "swap.steps=[0,5,9]"]
    config = compose([*keys, "swap.n_decoys=2", "repeats=2", "policy_seed=per_scene"])
    groups = group_episodes(make_plan(config))
    cache = PrefixCache(config, PolicyTraits())
    order, kept, most = cache.add(groups, concurrency), weakref.WeakValueDictionary(), 0

    def run(job):
        if job.prefix is not None:
            kept[id(job.prefix)] = job.prefix
        return GroupResult([])

    for group in order:
        cache.note_end(group, cache.play(GroupJob(group, None), run))
        most = max(most, len(kept))
    assert sorted(map(id, order)) == sorted(map(id, groups))
    assert most == concurrency and not kept


def test_a_saved_world_that_does_not_repeat_is_an_error(run, monkeypatch):
    monkeypatch.setattr(FakeWorld, "restore", lambda world, saved: None)
    with pytest.warns(UserWarning, match="did not repeat step"):
        run(Stateless(), {"task.trials": 1})


@pytest.mark.simulator
@pytest.mark.parametrize("settle_steps", [2, pytest.param(0, marks=THOROUGH)])
def test_a_branch_of_real_libero_has_the_same_states_contacts_and_pixels(settle_steps):
    task = find_task("libero_object", "milk")
    world, actions = shared_world(task), np.random.default_rng(0).uniform(-1, 1, (10, 7))
    actions[5:, 3:6] = 0  # These keep the controller's earlier goal.
    prefix = Prefix(frozenset([task.goal]))

    def seen(world):
        world.start(0, 3, settle_steps, np.zeros(7))
        for step, action in enumerate(actions):
            world.step(action)
            yield pickle.dumps((world.snapshot(), world.state(), world.holds(task.goal)))
            if step in (0, 2, 7):
                yield world.render("wrist", 32).tobytes(), pickle.dumps(world.boxes("milk_1"))

    expected = list(seen(world))
    assert list(seen(PrefixWorld(world, prefix))) == expected
    branch = PrefixWorld(world, prefix)
    assert list(seen(branch)) == expected and branch.simulated == 3


@pytest.mark.long
def test_what_sharing_saves_in_one_scene_of_the_matrix(tmp_path):
    """The counts of docs/measurements.md. Later steps add nothing to them."""
    keys = ["experiment=steerability", "policy=stateless", "task.names=[turn_on_the_stove]"]
    keys += ["task.trials=1", "env.max_steps=96", "env.render_size=16", "env.resize=null"]
    keys += ["env.wide_on=null"]  # The fake world lacks that predicate.
    assert re.search(r"saved 886 of .* and 8,283 of", fake_run(tmp_path, *keys))


@pytest.mark.long
@pytest.mark.simulator
@pytest.mark.parametrize(
    ("shares", "batch"), [("true", 1), ("true", 4), ("true", 16), ("false", 4), ("false", 16)]
)
def test_a_part_of_the_real_matrix_has_the_same_bytes(tmp_path, real_alone, shares, batch):
    more = [f"share_prefixes={shares}", f"executor.batch={batch}"]
    shown = run_into(tmp_path, *REAL_MATRIX, *more, f"executor.workers={1 + (batch == 4)}")
    assert ("Shared prefixes saved" in shown) == (shares == "true")
    assert tree_bytes(tmp_path) == real_alone


@pytest.mark.long
@pytest.mark.simulator
def test_a_part_of_the_real_matrix_survives_a_kill_and_passes_the_audit(tmp_path, real_alone):
    folder, keys = tmp_path / "run", [*REAL_MATRIX, "executor.batch=4"]
    assert killed_and_resumed(folder, keys, 30, "executor.batch=2") == real_alone
    galahad_here("audit", folder)


@pytest.fixture(scope="module")
def real_alone(tmp_path_factory):
    run_into(folder := tmp_path_factory.mktemp("alone"), *REAL_MATRIX, "share_prefixes=false")
    return tree_bytes(folder)
