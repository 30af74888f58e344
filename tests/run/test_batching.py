"""One copy of a policy for many episodes in flight."""

import itertools
import threading

import numpy as np
import pytest

import galahad
from galahad.errors import GalahadError
from galahad.experiment.probe import Probe
from galahad.policies.base import Serving
from galahad.records.run import Run
from tests.api.test_evaluate import FAKE, OPTIONS, traces
from tests.command import USER_OPTIONS, fake_run, galahad_here, tree_bytes
from tests.user_options.wanderer import Herd, Wanderer

pytestmark = pytest.mark.slow

MANY = FAKE | {"task.trials": 4, "env.render_size": 32}


@pytest.fixture
def run(tmp_path):
    with galahad.Evaluator(MANY, tmp_path / "runs", **OPTIONS) as evaluator:
        yield lambda policy, size, **more: evaluator.run(policy, {"executor.batch": size} | more)


@pytest.fixture(scope="module")
def unbatched(tmp_path_factory):
    return galahad.Evaluator(MANY, tmp_path_factory.mktemp("alone"), **OPTIONS).run(Herd()).folder


@pytest.mark.parametrize(("size", "workers"), [(3, 1), (4, 2), (16, 3)])
def test_a_batch_changes_no_byte(run, unbatched, size, workers):
    herd = Herd()
    results = run(herd, size, **{"executor.workers": workers})
    assert tree_bytes(results.folder) == tree_bytes(unbatched)
    assert 1 < max(herd.sizes[7:]) <= size and set(herd.memory) <= set(range(size))


@pytest.mark.simulator
@pytest.mark.long
def test_worlds_that_share_a_worker_keep_their_own_pixels_and_states(tmp_path):
    keys = {"task.names": ["milk", "butter"], "task.trials": 2, "env.render_size": 64}
    keys |= {"env.max_steps": 20, "env.settle_steps": 2}
    with galahad.Evaluator(keys, tmp_path, quiet=True) as evaluator:
        alone, together = (evaluator.run(Herd(), {"executor.batch": size}) for size in (1, 4))
    assert tree_bytes(together.folder) == tree_bytes(alone.folder) and together.complete


def test_the_command_batches_and_another_batch_resumes_to_the_same_bytes(tmp_path):
    keys = ("policy=herd", "task.names=[milk]", "task.trials=4", "env.max_steps=25")
    keys += ("env.render_size=32",)
    fake_run(tmp_path / "run", *keys, "executor.batch=4")
    whole = tree_bytes(tmp_path / "run")
    rows = tmp_path / "run" / "episodes.jsonl"
    rows.write_text(rows.read_text().splitlines(keepends=True)[0])
    galahad_here("resume", tmp_path / "run", "executor.batch=1")
    assert tree_bytes(tmp_path / "run") == whole


@pytest.mark.parametrize("fault", ["bad action", "exception"])
def test_one_episodes_fault_is_that_episodes_error(run, unbatched, fault):
    victim = Run(unbatched).manifest.plan[2]

    class Faulty(Herd):
        def act_batch(self, observations):
            chunks = super().act_batch(observations)
            for each, chunk in zip(observations, chunks, strict=True):
                if each.seed == victim.policy_seed and each.step:
                    if fault == "exception":
                        raise ValueError("odd prompt")
                    chunk.resize((2, 3), refcheck=False)
            return chunks

    with pytest.warns(UserWarning, match="1 of 8 episodes ended in an error"):
        folder = run(Faulty(), 4).folder
    same = [a == b for a, b in zip(traces(folder), traces(unbatched), strict=True)]
    assert same == [index != 2 for index in range(8)]


def test_floats_that_depend_on_the_batch_are_on_record(run):
    class Rounding(Herd):
        def act_batch(self, observations):
            return [chunk + 1e-7 * len(observations) for chunk in super().act_batch(observations)]

    results = run(Rounding(), 4)
    assert not results.episodes.reproducible.any()
    assert "differ by up to 3e-07" in " ".join(results.summary["caveats"])


def test_padding_to_a_second_sentence_is_on_record(run):
    class Padding(Herd):
        def act_batch(self, observations):
            longest = max(len(each.instruction) for each in observations)
            return [chunk + 1e-7 * longest for chunk in super().act_batch(observations)]

    results = run(Padding(), 2, **{"task.names": ["milk"], "swap.to": "orange_juice_1"})
    assert not results.episodes.reproducible.any()


def test_a_frame_that_fails_while_drawn_ahead_is_one_episodes_error(run, monkeypatch):
    frames = itertools.count()

    def failing_once(probe, image, seed, step, camera):
        assert next(frames) != 12, "a bad frame"
        return image

    monkeypatch.setattr(Probe, "alter_image", failing_once)
    with pytest.warns(UserWarning, match="1 of 8 episodes ended in an error"):
        run(Herd(), 4)


class ByPlace(Herd):
    """As for a vector of envs, it takes a place in the list for an episode."""

    def act_batch(self, observations):
        for place, each in enumerate(observations):
            each.slot = place
        return super().act_batch(observations)


class TellsAll(Herd):
    def notify(self, event):
        self.memory = {slot: value + 0.01 for slot, value in self.memory.items()}


class NeedsResets(Herd):
    has_begun = False

    def reset(self, seed):
        self.has_begun = False

    def act_batch(self, observations):
        stale, self.has_begun = self.has_begun, True
        return [chunk + 0.1 * stale for chunk in super().act_batch(observations)]


class HasAHistory(Herd):
    """What its `reset` clears shows only later in an episode than any trial goes."""

    def reset(self, seed):
        self.frames = []

    def act_batch(self, observations):
        self.frames += observations
        return [chunk + (len(self.frames) > 20) for chunk in super().act_batch(observations)]


class Shifted(Herd):
    def act_batch(self, observations):
        return [chunk + 0.5 * (len(observations) > 1) for chunk in super().act_batch(observations)]


class SharesNoise(Herd):
    def act_batch(self, observations):
        return [chunk + np.random.rand(7) for chunk in super().act_batch(observations)]  # noqa: NPY002


@pytest.mark.parametrize(
    "policy", [ByPlace, TellsAll, NeedsResets, HasAHistory, Shifted, SharesNoise]
)
def test_a_policy_that_would_mix_its_episodes_is_refused(run, policy):
    with pytest.raises(GalahadError, match=r"executor\.batch would mix episodes"):
        run(policy(), 3)


def test_episodes_in_flight_share_no_probe(run, monkeypatch):
    """Each chunk is the one before it, as a probe of latency would have it."""

    def delayed(probe, actions, seed, step):
        before, probe.last = getattr(probe, "last", actions), actions
        return before

    monkeypatch.setattr(Probe, "alter_actions", delayed)
    together = run(Herd(), 3, **{"task.names": ["milk"], "task.trials": 3}).folder
    alone = run(Herd(), 1, **{"task.names": ["milk"], "task.trials": [1]}).folder
    assert traces(together)[1:2] == traces(alone)


def test_memory_that_runs_out_midway_costs_no_episode(run, unbatched, tmp_path):
    class Growing(Herd):
        fingerprint = "same"

        def act_batch(self, observations):
            if len(observations) > 2 and observations[0].step > 20:
                raise MemoryError
            return super().act_batch(observations)

    with pytest.raises(GalahadError, match=r"Lower executor\.batch"):
        run(Growing(), 4)
    (folder,) = (path.parent for path in tmp_path.rglob("manifest.json"))
    galahad.resume(folder, Growing(), overrides={"executor.batch": 2}, quiet=True)
    assert traces(folder) == traces(unbatched)


def test_a_reset_that_no_episode_will_call_needs_the_line_that_the_refusal_gives(run, unbatched):
    class Resetting(Herd):
        def reset(self, seed):
            self.memory = {}

    with pytest.raises(GalahadError, match="state_by_slot = True"):
        run(Resetting(), 2)
    Resetting.state_by_slot = True
    assert traces(run(Resetting(), 2).folder) == traces(unbatched)


def test_a_batch_that_is_too_large_names_the_key_before_the_run(run, tmp_path):
    class Large(Herd):
        def act_batch(self, observations):
            if len(observations) > 2:
                raise RuntimeError("CUDA out of memory.")
            return super().act_batch(observations)

    with pytest.raises(GalahadError, match=r"Lower executor\.batch"):
        run(Large(), 4)
    assert not list(tmp_path.rglob("manifest.json"))


def test_a_stalled_episode_holds_up_no_other(run, monkeypatch):
    from tests.fake_world import FakeWorld

    others_ended, start = threading.Event(), FakeWorld.start

    def stalling_start(world, trial, *rest):
        assert trial != 1 or "butter" in world.task.name or others_ended.wait(60)
        start(world, trial, *rest)

    class Counting(Herd):
        ended = 0

        def act_batch(self, observations):
            self.ended += sum(each.step == 22 for each in observations)
            if self.ended == 3:
                others_ended.set()
            return super().act_batch(observations)

    monkeypatch.setattr(FakeWorld, "start", stalling_start)
    assert run(Counting(), 2, **{"executor.workers": 2}).complete


def test_a_policy_with_only_act_still_runs_and_is_told_what_it_would_gain(tmp_path, capsys):
    keys = FAKE | {"executor.batch": 4}
    evaluator = galahad.Evaluator(keys, tmp_path, config_dirs=OPTIONS["config_dirs"])
    assert evaluator.run(Wanderer()).complete and evaluator.run("wanderer").complete
    assert capsys.readouterr().out.count("has no act_batch") == 2


def test_a_batch_takes_a_chunk_size_that_the_contract_leaves_to_the_policy(tmp_path):
    class OwnChunk:
        def prepare(self, contract, normalizer):
            return Serving(chunk_size=3)

        def act_batch(self, observations):
            return [np.zeros((3, 7)) for _ in observations]

    keys = ["sim=fake", "task.names=[milk]", "swap=none", "env.max_steps=6", "audit=none"]
    keys += ["env.chunk_size=null", "executor.batch=2"]
    with galahad.Evaluator(keys, tmp_path, config_dirs=[USER_OPTIONS], quiet=True) as evaluator:
        run = Run(evaluator.run(OwnChunk()).folder)
    assert run.trace(run.rows()[0].episode_id).query_steps.tolist() == [0, 3]
