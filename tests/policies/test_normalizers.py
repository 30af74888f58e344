"""What `policy=lerobot` and its normalizers do before lerobot is imported."""

import importlib.util
import json

import numpy as np
import pytest

from galahad.errors import InputError
from galahad.policies.checkpoints import find_folder
from galahad.policies.lerobot.objects import environment_state
from galahad.policies.normalizers import NormStats, SavedProcessors
from tests.policies.lerobot.serving import make_policy

ACTION = {"q01": [-1.0], "q99": [1.0]}
TAGGED = json.dumps({"metadata_by_tag": {"libero": {"action_stats": ACTION}}})


def test_without_the_extra_the_message_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[lerobot\]"'):
        make_policy("anywhere")


def test_saved_processors_do_not_fall_back_on_norm_stats(tmp_path):
    (tmp_path / "norm_stats.json").write_text(TAGGED)
    with pytest.raises(InputError, match=r"policy_preprocessor\.json, which is missing"):
        SavedProcessors().statistics(tmp_path)


@pytest.mark.parametrize(
    ("text", "tag", "encoding"),
    [(TAGGED, "libero", "utf-8"), (json.dumps({"action": ACTION}), None, "utf-8-sig")],
)
def test_norm_stats_reads_both_layouts_by_file_or_folder(tmp_path, text, tag, encoding):
    (tmp_path / "norm_stats.json").write_text(text, encoding=encoding)
    (tmp_path / "STATS.JSON").write_text(text, encoding=encoding)
    for path in (None, str(tmp_path), str(tmp_path / "STATS.JSON")):
        assert NormStats(path, tag).statistics(tmp_path).values == {"action": ACTION}


@pytest.mark.parametrize(
    ("text", "tag", "cause"),
    [
        (None, "libero", "is missing"),
        (TAGGED[:-5], "libero", "can't be read"),
        (TAGGED, None, "needs normalizer.tag. It has: libero"),
        (TAGGED, "libro", "Did you mean libero"),
        (json.dumps({"action": ACTION}), "libero", "has no tags"),
        (json.dumps({"norm_stats": {"state": ACTION}}), None, "no statistics for the action"),
        (TAGGED.replace("-1.0", '"-1.0"'), "libero", "action.q01 holds something that is not a"),
        (TAGGED.replace("-1.0", "null"), "libero", "action.q01 holds something that is not a"),
        ("[]", None, "no statistics for the action"),
    ],
)
def test_unusable_norm_stats_are_refused_with_the_cause(tmp_path, text, tag, cause):
    if text is not None:
        (tmp_path / "norm_stats.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        NormStats(tag=tag).statistics(tmp_path)


def test_a_path_beside_the_checkpoint_gets_the_way_to_it(tmp_path):
    (tmp_path / "last/pretrained_model").mkdir(parents=True)
    (tmp_path / "model.safetensors").touch()
    causes = {"last": "Give .*pretrained_model", "model.safetensors": "is a file", "no": "neither"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            find_folder(str(tmp_path / name), "policy.path")


def test_a_mistyped_folder_is_not_looked_for_on_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outputs").mkdir()
    with pytest.raises(InputError, match="outputs has no such folder"):
        find_folder("outputs/tiny", "policy.path")


def test_object_slots_go_by_name_and_not_by_the_scenes_order():
    positions = {"milk_1": np.array([1, 2, 3]), "butter_1": np.array([4, 5, 6])}
    state = environment_state(["butter_1", "ketchup_1", "milk_1"], positions)
    assert state.tolist() == [4, 5, 6, 1, 0, 0, 0, 0, 1, 2, 3, 1]


def test_openvlas_file_is_found_and_needs_a_tag_only_among_several_data_sets(tmp_path):
    action = {"q01": [-0.5, 0.0], "q99": [0.5, 1.0], "mask": [True, False]}
    sets = {"goal": {"action": action, "num_trajectories": 4}, "object": {"action": ACTION}}
    file = tmp_path / "dataset_statistics.json"
    file.write_text(json.dumps(sets))
    with pytest.raises(InputError, match=r"needs normalizer\.tag\. It has: goal, object"):
        NormStats().statistics(tmp_path)
    unmasked = {"action": {"q01": [-0.5, -1.0], "q99": [0.5, 1.0]}}
    assert NormStats(tag="goal").statistics(tmp_path).values == unmasked

    file.write_text(json.dumps({"goal": {"action": action | {"mask": [True] * 3}}}))
    with pytest.raises(InputError, match="differ in size"):
        NormStats().statistics(tmp_path)
