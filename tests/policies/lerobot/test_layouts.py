"""Published layouts: absolute actions, empty cameras, adapters and other projects' statistics."""

import json

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies import make_policy_config
from lerobot.policies.act.modeling_act import ACTPolicy
from safetensors.torch import load_file, save_file

from galahad.config import CONF_DIR
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.policies.lerobot.inputs import match_cameras
from galahad.policies.lerobot.loading import load_config, refuse_missing_extra
from galahad.policies.normalizers import NormStats
from tests.policies.lerobot.serving import observe, prepare

pytestmark = pytest.mark.extras

MILK_SLOT = {"objects": ["milk_1"]}
ABSOLUTE = {"control": "absolute"}
PUBLISHED = sorted(path.stem for path in CONF_DIR.glob("policy/lerobot_*.yaml"))


@pytest.mark.parametrize("name", PUBLISHED)
def test_lerobot_takes_each_published_recipe(name, tmp_path):
    option = compose([f"policy={name}"]).policy
    make_policy_config(option["require"]["type"], device="cpu").save_pretrained(tmp_path)
    config = load_config(tmp_path, option["overrides"], "cpu", trust_remote_code=False)
    for key, value in option["overrides"].items():
        expected = getattr(torch, value) if key == "dtype" else value
        assert np.array_equal(getattr(config, key), expected)


def test_an_override_that_lerobot_drops_is_refused(tmp_path):
    make_policy_config("fastwam", device="cpu").save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"Use policy\.overrides\.dtype"), pytest.warns(Warning):
        load_config(tmp_path, {"torch_dtype": "float32"}, "cpu", trust_remote_code=False)


def test_xvla_is_converted_by_lerobot_and_never_run_as_deltas(checkpoints, tmp_path):
    folder = checkpoints.save_xvla(tmp_path)
    with pytest.raises(InputError, match=r"Add env\.control=absolute"):
        prepare(folder)
    with pytest.raises(InputError, match="would do so again"):
        prepare(folder, env=ABSOLUTE | {"action_layout": "rot6d"})
    policy, served = prepare(folder, env=ABSOLUTE)
    actions = policy.act(observe())
    assert actions.shape == (6, 7) and set(actions[:, 6]) <= {-1, 1}
    assert "one episode at a time" not in "".join(served.log)
    # Its images are normalized once, whether or not its saved processors do that too.
    bare, _ = prepare(checkpoints.drop_image_steps(folder), env=ABSOLUTE)
    np.testing.assert_array_equal(bare.act(observe()), actions)


@pytest.mark.parametrize(
    "mean", [[0, 0, 1.0, 0, 0, 0, 0], [0, 0, 0.1, 2.2, 2.2, 0, 0]], ids=["height", "rotation"]
)
def test_statistics_of_poses_are_never_run_as_deltas(checkpoints, blind, mean):
    with pytest.raises(InputError, match=r"gives deltas, .* Set env\.control=delta"):
        prepare(blind, env=ABSOLUTE, **MILK_SLOT)
    config = PreTrainedConfig.from_pretrained(blind)
    stats = checkpoints.statistics(config)
    stats["action"] = {"mean": torch.tensor(mean), "std": torch.full((7,), 0.1)}
    checkpoints.save_processors(config, blind, stats)
    with pytest.raises(InputError, match=r"gives absolute poses, .* Add env\.control=absolute"):
        prepare(blind, **MILK_SLOT)
    assert prepare(blind, env=ABSOLUTE, **MILK_SLOT)[0].act(observe()).shape == (10, 7)


def test_an_empty_camera_needs_no_source_but_a_misnamed_one_does(smolvla):
    config = PreTrainedConfig.from_pretrained(smolvla, cli_overrides=["--empty_cameras=1"])
    first, second = config.image_features
    with pytest.raises(InputError, match="No camera feeds"):
        match_cameras(config, {}, {"agentview": [first], "wrist": ["observation.images.hand"]}, [])
    config.input_features["observation.images.third"] = config.input_features[first]
    cameras = {"agentview": first, "wrist": second}
    assert match_cameras(config, {}, cameras, []) == cameras
    config.empty_cameras = 0
    with pytest.raises(InputError, match="No camera feeds"):
        match_cameras(config, {}, cameras, [])


def test_an_adapter_is_loaded_whole_onto_its_base(checkpoints, blind, tmp_path):
    folder = checkpoints.save_adapter(blind, tmp_path / "lora", ["action_head"])
    (base, plain), (adapted, served) = (prepare(each, **MILK_SLOT) for each in (blind, folder))
    assert not np.allclose(adapted.act(observe()), base.act(observe()), atol=1e-3)
    assert served.record["weights"] != plain.record["weights"]

    file = folder / "adapter_model.safetensors"
    save_file(dict([*load_file(file).items()][1:]), file)
    with pytest.raises(InputError, match="loaded only in part"), pytest.warns(UserWarning):
        prepare(folder, **MILK_SLOT)
    (blind / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"blind/model\.safetensors is missing"):
        prepare(folder, **MILK_SLOT)


def test_a_missing_extra_prints_its_install_line(blind, monkeypatch):
    wrapped = ValueError("can't load a step")
    wrapped.__cause__ = ModuleNotFoundError("No module named 'diffusers'")
    with pytest.raises(InputError, match=r'pip install "lerobot\[vla-jepa\]".*diffusers'):
        refuse_missing_extra("vla_jepa", wrapped)
    with pytest.raises(InputError, match=r'pip install "lerobot\[pi\]"'):
        refuse_missing_extra("pi05", wrapped)

    monkeypatch.setattr("galahad.policies.lerobot.loading.OTHER_EXTRA", {"act": "groot"})
    monkeypatch.setattr(ACTPolicy, "reset", lambda self: __import__("no_such_package"))
    with pytest.raises(InputError, match=r'pip install "lerobot\[groot\]".*no_such_package'):
        prepare(blind, **MILK_SLOT)


def served_with(content, blind, env=None):
    """An ACT that normalizes the state and the action alone, and its first chunk."""
    (blind / "stats.json").write_text(json.dumps(content))
    mapping = {"normalization_mapping": {"STATE": "MEAN_STD", "ACTION": "MEAN_STD"}}
    normalizer = NormStats(str(blind / "stats.json"))
    return prepare(blind, normalizer, env=env, overrides=mapping, **MILK_SLOT)[0].act(observe())


def test_openpis_and_openvlas_statistics_give_the_actions_that_they_mean(blind):
    state = {"mean": [0.5] * 8, "std": [2.0] * 8}
    action = {"mean": [0.0] * 6 + [0.5], "std": [0.25] * 7}
    expected = served_with({"observation.state": state, "action": action}, blind)

    def padded(stats):
        return {name: [*each, *[0.0] * (32 - len(each))] for name, each in stats.items()}

    openpi = {"norm_stats": {"state": padded(state), "actions": padded(action) | {"q01": None}}}
    np.testing.assert_array_equal(served_with(openpi, blind), expected)

    masked = action | {"min": [-1.0] * 6 + [0.0], "mask": [True] * 6 + [False]}
    openvla = {"libero_object_no_noops": {"action": masked, "proprio": state, "num_transitions": 9}}
    with pytest.raises(InputError, match=r"Add env\.gripper=one_is_open"):
        served_with(openvla, blind)
    expected[:, 6] = (expected[:, 6] - 0.5) / 0.25
    actions = served_with(openvla, blind, {"gripper": "one_is_open"})
    np.testing.assert_allclose(actions, expected, atol=1e-6)


@pytest.mark.parametrize("env", [None, ABSOLUTE])
def test_statistics_of_the_action_less_the_state_are_refused_under_any_control(blind, env):
    state = {"mean": [0, 0, 0.2, 3.1, 0, 0, 0.02, -0.02], "std": [0.1] * 8}
    action = {"mean": [0, 0, -0.3, -3.1, 0, 0, 0], "std": [0.4] * 7}
    with pytest.raises(InputError, match="statistics of the action less the state"):
        served_with({"norm_stats": {"state": state, "actions": action}}, blind, env)
