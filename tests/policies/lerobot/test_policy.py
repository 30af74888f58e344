import json
import shutil
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.envs.utils import preprocess_observation
from lerobot.policies import get_policy_class, make_policy_config, make_pre_post_processors
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.chunk import ChunkPolicySpec

from galahad.errors import InputError
from galahad.policies.base import Swap
from galahad.policies.lerobot.loading import load_config
from galahad.policies.normalizers import NoNormalizer, SavedProcessors
from galahad.records.hashing import derive_seed, hash_file
from tests.policies.lerobot.serving import JUICE, observe, prepare

pytestmark = pytest.mark.extras

MILK_SLOT = {"objects": ["milk_1"]}


def lerobots_own_actions(folder, steps, seed, device="cpu"):
    """The loop of lerobot's evaluation: a new observation for every action."""
    config = PreTrainedConfig.from_pretrained(folder, cli_overrides=[f"--device={device}"])
    model = get_policy_class(config.type).from_pretrained(folder, config=config)
    moved = {"device_processor": {"device": device}}
    pre, post = make_pre_post_processors(config, str(folder), preprocessor_overrides=moved)
    actions = []
    for step in range(steps):
        seen = observe(step)
        pixels = {"image": seen.image("agentview"), "image2": seen.image("wrist")}
        batch = preprocess_observation({"pixels": pixels, "agent_pos": seen.state})
        torch.manual_seed(derive_seed(seed, step))
        actions.append(post(model.select_action(pre(batch | {"task": [seen.instruction]}))))
    return torch.cat(actions).double().numpy()


@pytest.fixture
def with_history(monkeypatch):
    """Makes ACT declare, as diffusion does, that it needs every observation."""
    spec = ChunkPolicySpec(20, 10, current_observation_only=False)
    monkeypatch.setattr(ACTPolicy, "chunk_inference_spec", lambda self: spec)


@pytest.mark.parametrize("kind", ["act", "smolvla"])
def test_actions_equal_those_of_lerobots_own_loop(kind, request):
    folder = request.getfixturevalue(kind)
    policy, serving = prepare(folder)
    ours = np.concatenate([policy.act(observe(0)), policy.act(observe(10))])
    np.testing.assert_array_equal(ours, lerobots_own_actions(folder, 20, seed=0))
    assert serving.chunk_size == 10
    assert serving.record["weights"]["sha256"] == hash_file(folder / "model.safetensors")
    assert serving.record["normalizer"]["maxdiff"] == 0
    assert "maxdiff=0.000e+00" in "\n".join(serving.log)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("kind", ["act", "smolvla"])
def test_on_cuda_actions_are_lerobots_own_and_repeat(kind, request):
    folder = request.getfixturevalue(kind)
    policy, serving = prepare(folder, device="cuda")
    assert torch.cuda.memory_allocated() > 0
    assert serving.record["normalizer"]["maxdiff"] == 0
    actions = policy.act(observe(0))
    np.testing.assert_array_equal(actions, lerobots_own_actions(folder, 10, 0, "cuda"))
    np.testing.assert_array_equal(policy.fork().act(observe(0)), actions)


def test_noise_follows_from_the_seed_and_the_step_alone(smolvla):
    policy, _ = prepare(smolvla)
    first = policy.act(observe(10))
    policy.reset(1)
    assert not np.array_equal(policy.act(observe(10)), first)
    policy.reset(0)
    policy.act(observe(0))
    torch.rand(5)
    np.testing.assert_array_equal(policy.act(observe(10)), first)
    assert not np.array_equal(policy.act(observe(10, JUICE)), first)


def test_a_checkpoint_that_seeds_itself_by_a_count_of_episodes_is_refused(tmp_path):
    make_policy_config("molmoact2", device="cpu", per_episode_seed=True).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"Add \+policy\.overrides\.per_episode_seed=false"):
        prepare(tmp_path, NoNormalizer())
    mended = load_config(tmp_path, {"per_episode_seed": False}, "cpu", trust_remote_code=False)
    assert mended.per_episode_seed is False


def test_a_marker_reaches_the_named_input_the_right_way_round(checkpoints, tmp_path, monkeypatch):
    names = ("observation.images.hand", "observation.images.front")  # The wrist comes first.
    folder = checkpoints.save_smolvla(tmp_path, cameras=names)
    policy, _ = prepare(folder, cameras={"agentview": names[1], "wrist": names[0]})
    smolvla_class, batches = get_policy_class("smolvla"), []
    select = smolvla_class.select_action
    monkeypatch.setattr(
        smolvla_class,
        "select_action",
        lambda self, batch: batches.append(batch) or select(self, batch),
    )
    seen = observe()
    for camera, (row, column, channel) in {"agentview": (3, 50, 0), "wrist": (40, 7, 2)}.items():
        seen.image(camera)[:] = 0
        seen.image(camera)[row, column, channel] = 255
    policy.act(seen)
    assert batches[0][names[1]].nonzero().tolist() == [[0, 0, 3, 50]]
    assert batches[0][names[0]].nonzero().tolist() == [[0, 2, 40, 7]]
    assert batches[0][names[0]].max() == 1


def test_an_image_input_that_no_camera_feeds_is_refused_unless_declared(checkpoints, tmp_path):
    names = [f"observation.images.camera{number}" for number in (1, 2, 3)]
    folder = checkpoints.save_smolvla(tmp_path, cameras=names)
    file = folder / "policy_preprocessor.json"
    saved = json.loads(file.read_text())
    saved["steps"][0]["config"]["rename_map"] = dict(zip(checkpoints.CAMERAS, names, strict=False))
    file.write_text(json.dumps(saved))
    with pytest.raises(InputError, match=r"No camera feeds the checkpoint's \S+camera3\."):
        prepare(folder)
    _, serving = prepare(folder, unused_cameras=names[2:])
    assert tuple(serving.record["cameras"].values()) == checkpoints.CAMERAS


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cameras": {"agentview": "observation.images.imag"}}, "Did you mean"),
        ({"cameras": {"agentview": "observation.images.image", "wrist": None}}, "No camera feeds"),
        ({"cameras": dict.fromkeys(["agentview", "wrist"], "observation.images.image")}, "both"),
        ({"unused_cameras": ["observation.images.image"]}, "policy.unused_cameras"),
        ({"objects": ["milk_1"]}, "names 1 objects, but the checkpoint reads 0"),
        ({"device": "cuda:99"}, "CUDA device"),
        ({"overrides": {"num_stepz": 1}}, "num_stepz"),
        ({"plugins": ["no_such_module"]}, "policy.plugins"),
    ],
)
def test_settings_that_do_not_fit_the_checkpoint_are_refused(smolvla, settings, cause):
    with pytest.raises(InputError, match=cause):
        prepare(smolvla, **settings)


def test_object_positions_make_a_policy_privileged(blind):
    with pytest.raises(InputError, match="names 0 objects, but the checkpoint reads 1"):
        prepare(blind)
    assert prepare(blind, **MILK_SLOT)[0].traits.privileged


def test_zero_state_hides_the_state_and_can_be_required(blind):
    policy, _ = prepare(blind, zero_state=True, require={"zero_state": True}, **MILK_SLOT)
    plain, _ = prepare(blind, **MILK_SLOT)
    zeroed = observe()
    zeroed.state = np.zeros(8)
    np.testing.assert_array_equal(policy.act(observe()), plain.act(zeroed))
    assert not np.array_equal(policy.act(observe()), plain.act(observe()))
    with pytest.raises(InputError, match="asks for zero_state=true"):
        prepare(blind, require={"zero_state": True}, **MILK_SLOT)


def test_weights_config_and_processors_can_lie_apart(blind, tmp_path):
    whole, record = prepare(blind, **MILK_SLOT)
    for folder, pattern in {"config": "config.json", "processors": "policy_*"}.items():
        (tmp_path / folder).mkdir()
        for file in blind.glob(pattern):
            shutil.move(file, tmp_path / folder)
    processors = SavedProcessors(str(tmp_path / "processors"))
    with pytest.raises(InputError, match=r"name its folder in policy\.config"):
        prepare(blind, processors, **MILK_SLOT)
    apart, same_record = prepare(blind, processors, config=str(tmp_path / "config"), **MILK_SLOT)
    np.testing.assert_array_equal(apart.act(observe()), whole.act(observe()))
    assert same_record.record == record.record


@pytest.mark.parametrize("size", [3, 10, 20])
def test_a_chunk_has_the_contracts_length_and_leaves_nothing_queued(blind, size):
    policy, serving = prepare(blind, chunk_size=size, **MILK_SLOT)
    longest, _ = prepare(blind, overrides={"n_action_steps": 20}, **MILK_SLOT)
    for step in (0, size):
        np.testing.assert_array_equal(policy.act(observe(step)), longest.act(observe(step))[:size])
        assert policy.queued_actions() == 0
    assert (serving.chunk_size, serving.chunk_limits) == (10, (1, size))


def test_more_actions_than_the_checkpoint_predicts_are_refused(blind):
    with pytest.raises(InputError, match="predicts only 20"):
        prepare(blind, chunk_size=21, **MILK_SLOT)


@pytest.mark.parametrize("flush", [True, False])
def test_a_swap_empties_the_policys_own_queue_unless_it_drains(blind, with_history, flush):
    policy, serving = prepare(blind, **MILK_SLOT)
    assert serving.chunk_limits == (10, 10)
    fresh = policy.fork().act(observe(1))
    assert policy.act(observe(0)).shape == (1, 7)
    assert policy.queued_actions() == 9
    policy.notify(Swap(1, JUICE, flush))
    assert np.array_equal(policy.act(observe(1)), fresh) == flush


def test_a_swap_empties_the_temporal_ensembler(blind):
    ensembled = {"n_action_steps": 1, "temporal_ensemble_coeff": 0.01}
    policy, _ = prepare(blind, overrides=ensembled, **MILK_SLOT)
    fresh = policy.fork().act(observe(1))
    policy.act(observe(0))
    assert not np.array_equal(policy.fork().act(observe(1)), fresh)
    policy.notify(Swap(1, JUICE, flush=True))
    np.testing.assert_array_equal(policy.act(observe(1)), fresh)


def test_a_queue_that_cannot_be_emptied_is_refused(blind, monkeypatch):
    def select_action(self, batch):
        if not getattr(self, "plan", None):
            self.plan = deque(self.predict_action_chunk(batch).transpose(0, 1))
        return self.plan.popleft()

    monkeypatch.setattr(ACTPolicy, "select_action", select_action)
    with pytest.raises(InputError, match="a switch would land late"):
        prepare(blind, **MILK_SLOT)


def test_a_fork_leaves_each_cuda_graph_behind_with_the_tensors_that_it_reads(blind, monkeypatch):
    class Graph:
        def __reduce_ex__(self, protocol):
            raise TypeError("cannot pickle 'CUDAGraph' object")

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    policy, _ = prepare(blind, **MILK_SLOT)
    model, captured = policy._loaded._model, SimpleNamespace(graph=Graph(), inputs=torch.ones(1))
    model.manager = SimpleNamespace(model=model, captured=captured)  # As MolmoAct2 keeps it.
    model.state, model.graph = {"graph": Graph()}, Graph()
    twin = policy.fork()._loaded._model
    assert twin.manager.model is twin and twin is not model
    assert (twin.manager.captured, twin.state, twin.graph) == (None, None, None)
    assert model.manager.captured is captured


def test_a_checkpoint_for_one_suite_is_refused_on_another_and_tells_its_clients(blind):
    for_ten = MILK_SLOT | {"checkpoint_suite": "libero_10"}
    with pytest.raises(InputError, match=r"Set task\.suite=libero_10"):
        prepare(blind, suite="libero_object", **for_ten)
    _, serving = prepare(blind, suite="libero_10_task", **for_ten)
    assert serving.record["checkpoint_suite"] == "libero_10"


def test_forks_share_no_queue(blind, with_history):
    policy, _ = prepare(blind, **MILK_SLOT)
    alone = [policy.act(observe(step)) for step in range(12)]
    first, second = policy.fork(), policy.fork()
    first.reset(0)
    second.reset(0)
    for step in range(12):
        second.act(observe(step + 100))
        np.testing.assert_array_equal(first.act(observe(step)), alone[step])
