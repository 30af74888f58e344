"""Each way in which lerobot would load a checkpoint wrongly stops the run, with its cause."""

import json

import numpy as np
import pytest

pytest.importorskip("lerobot.policies")  # On collection: its triton crashes after a GL context.

import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from safetensors.torch import load_file, save_file

from galahad.errors import InputError
from galahad.policies.normalizers import NoNormalizer, NormStats
from tests.policies.lerobot import serving
from tests.policies.lerobot.serving import observe

pytestmark = pytest.mark.extras

PRE, POST, WEIGHTS = "policy_pre*.safetensors", "policy_post*.safetensors", "model.safetensors"
HEAD = "model.action_head.weight"


def prepare(folder, normalizer=None, **settings):
    return serving.prepare(folder, normalizer, objects=["milk_1"], **settings)


def rewrite(folder, pattern, change):
    (file,) = folder.glob(pattern)
    save_file(change({name: tensor.clone() for name, tensor in load_file(file).items()}), file)


def edit_step(folder, file_name, step_name, change):
    saved = json.loads((folder / file_name).read_text())
    change(next(step for step in saved["steps"] if step["registry_name"] == step_name))
    (folder / file_name).write_text(json.dumps(saved))


def without(key):
    return lambda tensors: {name: each for name, each in tensors.items() if name != key}


def renamed(old, new):
    return lambda tensors: {name.replace(old, new): each for name, each in tensors.items()}


def shifted(key, by=1e-6):
    return lambda tensors: tensors | {key: tensors[key] + by}


@pytest.mark.parametrize(
    ("pattern", "change", "cause"),
    [
        (POST, renamed("action.", "so100.buffer.action."), "lacks action.mean and action.std"),
        (PRE, renamed("observation.state", "state"), "lacks observation.state.mean"),
        (POST, without("action.std"), "lacks action.std"),
        (POST, shifted("action.mean"), "action.mean differs between"),
        (PRE, shifted("observation.state.std", torch.nan), "state.std has maxdiff=inf"),
        (WEIGHTS, without(HEAD), f"Missing key.*{HEAD}"),
        (WEIGHTS, lambda tensors: tensors | {"model.extra": torch.ones(1)}, "model.extra"),
    ],
)
def test_altered_tensors(blind, pattern, change, cause):
    rewrite(blind, pattern, change)
    with pytest.raises(InputError, match=cause):
        prepare(blind)


@pytest.mark.parametrize("pattern", [PRE, POST, WEIGHTS, "config.json", "policy_pre*.json"])
@pytest.mark.parametrize("fate", ["cut off", "missing"])
def test_a_cut_off_or_missing_file_is_named(blind, pattern, fate):
    (file,) = blind.glob(pattern)
    if fate == "missing":
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(InputError, match=file.name):
        prepare(blind)


def test_processors_saved_with_no_statistics(blind, checkpoints):
    checkpoints.save_processors(PreTrainedConfig.from_pretrained(blind), blind, stats={})
    with pytest.raises(InputError, match="It has statistics for: nothing"):
        prepare(blind)


def test_a_loaded_tensor_that_is_not_the_one_on_disk(blind):
    """lerobot prefers statistics in a step's JSON to those in its file, without a word."""
    (file,) = blind.glob(POST)
    stats = {}
    for key, tensor in shifted("action.std", 0.25)(load_file(file)).items():
        feature, name = key.rsplit(".", 1)
        stats.setdefault(feature, {})[name] = tensor.tolist()
    edit_step(
        blind,
        "policy_postprocessor.json",
        "unnormalizer_processor",
        lambda step: step["config"].update(stats=stats),
    )
    with pytest.raises(InputError, match=r"action.std has maxdiff=2\.500e-01"):
        prepare(blind)


def test_a_feature_that_the_processors_skip(blind):
    edit_step(
        blind,
        "policy_preprocessor.json",
        "normalizer_processor",
        lambda step: step["config"]["features"].pop("observation.state"),
    )
    with pytest.raises(InputError, match=r"observation.state by MEAN_STD, but .* leaves it as it"):
        prepare(blind)


def test_statistics_that_changed_since_their_hash_was_required(blind):
    required = {"normalizer.sha256": prepare(blind)[1].record["normalizer"]["sha256"]}
    prepare(blind, require=required)
    rewrite(blind, PRE, shifted("observation.state.mean"))
    with pytest.raises(InputError, match=r"normalizer\.sha256"):
        prepare(blind, require=required)


def test_a_loader_that_swallows_its_errors_as_pi0s_does(blind, monkeypatch):
    def from_pretrained(cls, folder, config, strict):
        model = cls(config)
        model.load_state_dict(load_file(folder / WEIGHTS), strict=False)
        return model

    monkeypatch.setattr(ACTPolicy, "from_pretrained", classmethod(from_pretrained))
    prepare(blind)
    rewrite(blind, WEIGHTS, without(HEAD))
    with pytest.raises(InputError, match=f"only in part: 1 tensor.*{HEAD}"):
        prepare(blind)


def test_no_normalizer_is_refused_where_a_feature_is_normalized(blind):
    with pytest.raises(InputError, match="normalizer=none lacks"):
        prepare(blind, NoNormalizer())


def test_norm_stats_serves_the_named_tag_and_ignores_the_saved_processors(blind, checkpoints):
    config = PreTrainedConfig.from_pretrained(blind)

    def entry(scale):
        stats = checkpoints.statistics(config, action_scale=scale)
        lists = {key: {name: each.tolist() for name, each in stats[key].items()} for key in stats}
        action = lists["action"] | {"names": list("xyzabcg")}
        return {"action_stats": action, "state_stats": lists["observation.state"]}

    by_tag = {"libero": entry(0.2), "other": entry(0.4), "no_state": entry(0.2)}
    del by_tag["no_state"]["state_stats"]
    (blind / "norm_stats.json").write_text(json.dumps({"metadata_by_tag": by_tag}))

    saved = prepare(blind)[0].act(observe())
    same, served = prepare(blind, NormStats(tag="libero"))
    np.testing.assert_array_equal(same.act(observe()), saved)
    assert served.record["normalizer"].items() >= {"tag": "libero", "maxdiff": 0}.items()
    assert not np.allclose(prepare(blind, NormStats(tag="other"))[0].act(observe()), saved)
    with pytest.raises(InputError, match=r"lacks observation\.state\.mean"):
        prepare(blind, NormStats(tag="no_state"))
