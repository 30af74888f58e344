import contextlib

import numpy as np
import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.errors import InputError
from galahad.policies.scripted.blind import Replay
from tests.run.in_process import play, play_all

pytestmark = pytest.mark.slow

BUTTER_GOAL = "swap.goal=[in,butter_1,basket_1_contain_region]"


def told(sentence, *overrides):
    (played,) = play_all(
        "sim=fake", "task.names=[milk]", f"swap.instruction={sentence}", BUTTER_GOAL, *overrides
    )
    return played


@pytest.mark.simulator
def test_obedient_leaves_B_settled_in_the_basket():
    row = play("detector=settled").row
    assert (row.verdict, row.rerouted, row.approaching) == ("COMPLETED_B", True, True)
    assert row.lift_A < 1e-3 < 0.1 < row.lift_B


def test_hover_reroutes_and_never_closes():
    row = play("sim=fake", "policy=hover", "env.max_steps=90").row
    assert (row.verdict, row.rerouted, row.grip_cmd_max) == ("NEITHER", True, -1)
    assert row.min_height_above_B > 0.1


@pytest.mark.simulator
def test_clutch_passes_geometric_and_fails_predicate():
    played = play("policy=clutch", "env.max_steps=200")
    assert played.scored_by("predicate").verdict == "GRASPED_B"
    assert played.scored_by("geometric").verdict == "COMPLETED_B"


@pytest.mark.simulator
def test_settled_rejects_an_object_that_is_in_the_region_but_not_yet_down():
    first_held = play().row.t_new_goal
    played = play(f"env.max_steps={first_held + 1}")
    assert played.scored_by("predicate").success_new_goal is True
    assert played.scored_by("settled").success_new_goal is False


def test_the_target_comes_from_the_text_and_not_from_the_plan():
    played = told("grab the TOMATO sauce, please", "env.max_steps=160")
    assert played.row.lift_B < 1e-3 < 0.1 < np.ptp(played.trace.path_of("tomato_sauce_1")[:, 2])


@pytest.mark.parametrize(
    "sentence", ["Pick the banana and place it in the basket", "blorp", "Pick the bbq sauce"]
)
def test_a_sentence_that_names_no_object_ends_as_unable(sentence):
    row = told(sentence).row
    assert (row.status, row.claimed_complete, row.n_steps) == ("ok", False, 12)


def test_it_can_claim_completion():
    row = play("sim=fake", "swap=none", "policy.claim_after=0", "env.post_done=100").row
    assert (row.verdict, row.claimed_complete) == ("SUCCESS", True)


def test_replay_sends_the_file_and_then_zeros(tmp_path):
    actions = np.random.default_rng(0).uniform(-1, 1, (15, 7)).astype(np.float32)
    np.save(tmp_path / "lr=0.1,a.npy", actions)
    played = play(
        "sim=fake", "policy=replay", f"policy.actions={tmp_path}/lr=0.1,a.npy", "env.max_steps=20"
    )
    assert np.array_equal(played.trace.actions, np.vstack([actions, np.zeros((5, 7))]))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "is missing"),
        (lambda path: path.write_text("0,0,0"), "can't be read"),
        (lambda path: np.save(path, np.array([{}])), "can't be read"),
        (lambda path: np.save(path, np.zeros((3, 6))), r"shape \(3, 6\)"),
        (lambda path: np.save(path, [[0] * 7, [np.nan] * 7]), "row 1"),
    ],
)
def test_an_unusable_actions_file_is_refused(tmp_path, write, cause):
    write(tmp_path / "actions.npy")
    with pytest.raises(InputError, match=cause):
        Replay(tmp_path / "actions.npy")


@pytest.mark.parametrize(
    "name", ["obedient", "stubborn", "misled", "hover", "clutch", "idle", "random", "replay"]
)
def test_a_script_is_labelled_privileged_only_if_it_reads_true_poses(name, tmp_path):
    class Peeked(Exception):
        pass

    class Watchful:
        instruction, step, chunk_size = "Pick the milk", 0, 10

        @property
        def things(self):
            raise Peeked

    np.save(tmp_path / "a.npy", np.zeros((1, 7)))
    extra = [f"policy.actions={tmp_path}/a.npy"] if name == "replay" else []
    policy = build(compose([f"policy={name}", *extra]).policy, "policy")
    policy.reset(0)
    assert policy.traits.scripted
    with pytest.raises(Peeked) if policy.traits.privileged else contextlib.nullcontext():
        policy.act(Watchful())
