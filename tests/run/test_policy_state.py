"""State that a policy, a probe or a trigger keeps reaches no other episode, or is refused."""

import re
import textwrap

import numpy as np
import pytest

import galahad
from galahad.errors import InputError
from galahad.policies.base import Finish
from galahad.records.run import Run
from galahad.records.schema import UNUSABLE_OUTPUT, PolicyTraits
from tests.api.test_evaluate import FAKE, OPTIONS, traces
from tests.command import ROOT, tree_bytes
from tests.user_options.wanderer import Herd, Queued, Stateless, wander

SMALL = FAKE | {"task.names": ["milk"], "env.render_size": 16}


@pytest.fixture
def run(tmp_path):
    folders = [*OPTIONS["config_dirs"], tmp_path]
    with galahad.Evaluator(SMALL, tmp_path / "runs", config_dirs=folders, quiet=True) as evaluator:
        yield evaluator.run


def add_option(folder, group, name, source):
    (folder / group).mkdir(exist_ok=True)
    (folder / f"own_{name.lower()}.py").write_text(source)
    (folder / group / "own.yaml").write_text(f"_target_: own_{name.lower()}.{name}\n")


class Resetting:
    size, act = 1, Queued.act

    def reset(self, seed):
        self.queue = []


class Flushing(Resetting):
    def notify(self, event):
        if event.flush:
            self.queue = []


def closure(size):
    queued = Queued(size)
    return lambda observation: queued.act(observation)


@pytest.mark.parametrize(
    ("policy", "keys", "line"),
    [
        (Resetting(), {}, "def notify"),
        (Resetting(), {"swap": "placebo"}, "def notify"),
        (closure(1), {"swap": "none"}, "def reset"),
        (closure(5), {}, "only 5 action.*def reset.*def notify"),
        (Flushing(), {"swap.queue": "drain"}, "def queued_actions"),
        ("queued", {}, "state_by_slot.*def notify"),
        ("queued", {"executor.batch": 2}, "state_by_slot.*def notify"),
    ],
)
def test_a_queue_that_could_not_be_emptied_is_refused_before_the_run(
    run, tmp_path, policy, keys, line
):
    with pytest.raises(InputError, match=rf"(?s){line}.*PolicyTraits\(stateless=True"):
        run(policy, keys)
    assert not list(tmp_path.rglob("manifest.json"))


def mended(kind, refusal, way):
    """An object of `kind` with the lines of the refusal's first or second way out."""
    lines = re.findall(r"(?m)(?:^    .*\n)+", str(refusal.value))[way]
    exec(textwrap.dedent(lines), members := {})
    return type("Mended", (kind,), members)()


class QueuedBySlot:
    def __init__(self):
        self.queues = {}

    def act_batch(self, observations):
        for each in observations:
            if each.step == 0 or not self.queues[each.slot]:
                self.queues[each.slot] = list(wander(each))
        return [self.queues[each.slot].pop(0) for each in observations]


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(("kind", "queue"), [(QueuedBySlot, "flush"), (Queued, "drain")])
def test_the_lines_that_a_refusal_prints_mend_a_queue_in_a_batch_too(run, kind, queue, batch):
    keys = {"task.trials": 2, "swap.queue": queue, "executor.batch": batch}
    with pytest.raises(InputError) as refusal:
        run(kind(), keys)
    found, expected = run(mended(kind, refusal, 0), keys), run(wander, keys)
    assert [files[0] for files in traces(found.folder)] == [
        files[0] for files in traces(expected.folder)
    ]


class Stacking:
    """It returns whole chunks from its last two frames, the first of which it repeats."""

    def __init__(self):
        self.queue = []

    def act(self, observation):
        self.queue.append(observation.image("agentview").mean() / 1000)
        return wander(observation) + np.mean(self.queue[-2:])


class Unseeded:
    def act(self, observation):
        return np.random.default_rng().uniform(-0.1, 0.1, (observation.chunk_size, 7))


@pytest.mark.parametrize(("kind", "way"), [(Stacking, 0), (Unseeded, 1)])
def test_whole_chunks_that_depend_on_the_last_episode_need_a_reset(run, kind, way):
    with pytest.raises(InputError, match="def reset") as refusal:
        run(kind(), {"swap": "none"})
    assert run(mended(kind, refusal, way), {"swap": "none"}).complete


def test_a_reset_that_takes_its_seed_by_name_gets_it(run):
    class Gymlike(Flushing):
        def reset(self, *, seed=None, options=None):
            self.queue, self.seed = [], seed

    (episode,) = Run(run(policy := Gymlike()).folder).manifest.plan
    assert policy.seed == episode.policy_seed


def test_a_method_has_the_fingerprint_of_its_object(run):
    class Named:
        fingerprint = "step-7"

        def predict(self, observation):
            return wander(observation)

    assert "step-7" in Run(run(Named().predict).folder).manifest.serving["weights"]


def test_a_queue_that_is_declared_away_is_still_refused(run):
    policy = closure(1)
    policy.traits = PolicyTraits(stateless=True)
    with pytest.raises(InputError, match="asked the same again"):
        run(policy)


def test_a_queue_that_can_be_emptied_gives_the_episodes_of_whole_chunks(run):
    def actions(policy, keys):
        return [files[0] for files in traces(run(policy, keys | {"task.trials": 2}).folder)]

    for policy, keys in (Flushing(), {}), (Resetting(), {"swap": "none"}):
        assert actions(policy, keys) == actions(wander, keys)


def test_a_function_needs_a_line_only_for_single_actions(run):
    def single(observation):
        return wander(observation)[0]

    single.traits = PolicyTraits(stateless=True)
    assert run(single).complete and run(lambda observation: wander(observation)[:4]).complete


def test_a_batch_of_one_chunk_is_that_chunk(run):
    assert traces(run(lambda seen: wander(seen)[None]).folder) == traces(run(wander).folder)


@pytest.mark.parametrize(
    ("name", "method", "line"),
    [
        ("reset", lambda self, task_description: None, "self, seed"),
        ("reset", lambda self: None, "self, seed"),
        ("reset", lambda self, *, seed, task: None, "self, seed"),
        ("notify", lambda self: None, "self, event"),
        ("act", lambda self, image, sentence: None, "self, observation"),
    ],
)
def test_a_method_with_other_arguments_is_refused(run, name, method, line):
    with pytest.raises(InputError, match=rf"def {name}\({line}\)"):
        run(type("Mine", (Flushing,), {name: method})())


class Breaking(Stateless):
    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def act_batch(self, observations):
        return [self.reply if each.step == 4 else wander(each) for each in observations]


@pytest.mark.parametrize(
    ("reply", "keys"),
    [
        (np.full((4, 7), np.nan), {}),
        (np.full((4, 7), np.inf), {"executor.batch": 2}),
        (np.full((4, 7), np.nan), {"counterfactual": True}),
        (np.full((4, 7), np.nan), {"swap.on_old_goal": "continue"}),
        (Finish(None, UNUSABLE_OUTPUT), {"swap.on_old_goal": "continue"}),
    ],
)
def test_unusable_output_ends_the_episode_at_once_and_is_no_error(run, reply, keys):
    rows = Run(run(Breaking(reply), keys | {"env.chunk_size": 4}).folder).rows()
    assert {(row.status, row.end_reason, row.n_steps) for row in rows} == {
        ("ok", UNUSABLE_OUTPUT, 4)
    }


def test_nan_from_a_policy_in_a_worker_is_no_error(run):
    (row,) = Run(run("drifter", {"policy.trouble": "not_a_number"}).folder).rows()
    assert (row.status, row.end_reason) == ("ok", UNUSABLE_OUTPUT)


def test_nan_in_actions_that_would_never_run_changes_nothing(run):
    padded = run(lambda seen: np.vstack([wander(seen), np.full((2, 7), np.nan)]))
    assert traces(padded.folder) == traces(run(wander).folder)


def documented_noise():
    text = (ROOT / "docs" / "your-policy.md").read_text()
    return text.split("# my_options/noise.py\n")[1].split("```")[0]


def test_the_documented_noise_is_the_same_in_a_batch_and_with_shared_prefixes(run, tmp_path):
    add_option(tmp_path, "probe", "Noise", documented_noise())
    keys = {"swap": "at_steps", "swap.steps": [6, 12], "env.chunk_size": 4, "task.trials": 2}
    clean = run(Stateless(), keys).folder
    keys |= {"probe": "own"}
    alone = run(Stateless(), keys | {"share_prefixes": False}).folder
    assert traces(alone) != traces(clean)
    for size in (1, 4):
        shared = run(Stateless(), keys | {"executor.batch": size}).folder
        assert tree_bytes(shared) == tree_bytes(alone)
        assert "stateless" not in (shared / "galahad.log").read_text()


COUNTING = """
from galahad.experiment.probe import Probe

class Counting(Probe):
    sends, calls = "new", 0

    def alter_actions(self, actions):
        self.calls += 1
        return actions / self.calls

    def fires(self, progress):
        self.calls += 1
        return self.calls > 7
"""


@pytest.mark.parametrize("group", ["probe", "swap"])
def test_each_episode_has_a_probe_and_a_trigger_of_its_own(run, tmp_path, group):
    add_option(tmp_path, group, "Counting", COUNTING)
    both, alone = (run(Herd(), {group: "own", "task.trials": each}) for each in (2, [1]))
    assert traces(both.folder)[1:] == traces(alone.folder)


DRAWING = """
import random

import numpy as np

from galahad.experiment.probe import Probe

class Drawing(Probe):
    sends = "new"

    def __init__(self):
        self.draw = random.random()

    def alter_image(self, image):
        return image ^ np.uint8(np.random.randint(256))

    def alter_actions(self, actions):
        return actions * self.draw * random.random() * np.random.rand()

    def fires(self, progress):
        return random.random() * np.random.rand() > 0.6 + self.draw / 10
"""


@pytest.mark.parametrize("group", ["probe", "swap"])
def test_draws_from_the_workers_global_generators_follow_from_the_episode(run, tmp_path, group):
    """The worker is a real process, whose generators the policy's own seeding doesn't reach."""
    add_option(tmp_path, group, "Drawing", DRAWING)
    keys = {group: "own", "executor": "local", "env.chunk_size": 4}
    in_turn = traces(run(Herd(), keys | {"task.trials": 3}).folder)
    assert traces(run(Herd(), keys | {"task.trials": [2]}).folder) == in_turn[2:]
    assert traces(run(Herd(), keys | {"task.trials": 3, "executor.batch": 3}).folder) == in_turn


def test_a_hook_with_an_unknown_argument_is_refused(run, tmp_path):
    source = COUNTING.replace("Counting", "Odd").replace("self, actions", "self, actions, rng")
    add_option(tmp_path, "probe", "Odd", source)
    with pytest.raises(InputError, match=r"def alter_actions\(self, actions, seed, step\)"):
        run(wander, {"probe": "own"})
