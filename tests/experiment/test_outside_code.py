import importlib
import sys
from pathlib import Path

import pytest

from galahad.config.compose import compose_values
from galahad.experiment.named_files import watch
from galahad.experiment.outside_code import outside_hashes
from galahad.experiment.provenance import changes_since, unrecorded
from galahad.records.hashing import hash_file, hash_value


def test_a_users_modules_and_weights_are_hashed_and_the_files_that_it_writes_are_not(
    tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_net.py").write_text("import json, own_layers\nclass Net: pass")
    for name in ("own_layers.py", "unrelated.py", "w.npy", "dump.npy"):
        (tmp_path / name).write_text("")
    option = {
        "_target_": "own_net.Net",
        "path": f"{tmp_path}/w.npy",
        "dump": f"{tmp_path}/dump.npy",
    }
    before = dict(outside_hashes(option, "policy"))
    assert before.keys() == {"own_net", "own_layers", "policy.path"}

    for name in ("own_layers.py", "w.npy"):
        (tmp_path / name).write_text("# changed")
    after = dict(outside_hashes(option, "policy"))
    assert {name for name in before if before[name] != after[name]} == {"own_layers", "policy.path"}


@pytest.fixture
def hashes(tmp_path, monkeypatch):
    """The hashes of a user's class with these arguments. `build` stands for its constructor."""
    monkeypatch.syspath_prepend(tmp_path / "code")
    monkeypatch.chdir(tmp_path)
    write("code/any_net.py", "class Net: pass")
    importlib.invalidate_caches()

    def of(arguments, build=lambda: None):
        option = {"_target_": "any_net.Net", **arguments}
        watch([option])
        build()
        return {k: v for k, v in outside_hashes(option, "policy") if k.startswith("policy.")}

    yield of
    watch([])
    sys.modules.pop("any_net", None)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


ORBAX = ["ck/_CHECKPOINT_METADATA", "ck/params/ocdbt.process_0/d/4fe1"]


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ({"checkpoint": "params.msgpack"}, ["params.msgpack"]),
        ({"brain": "params.msgpack"}, ["params.msgpack"]),
        ({"weights": "final"}, ["final"]),
        ({"params": "gains.json"}, ["gains.json"]),
        ({"path": "ck"}, ["ck/stats.npy", "ck/params.msgpack"]),
        ({"path": "ck"}, ORBAX),
        ({"restore_from": "ck"}, ORBAX),
        ({"checkpoint": "ck"}, ["ck/params.out.kernel/0.0"]),
        ({"ensemble": ["a.pt", "b.pt"]}, ["a.pt", "b.pt"]),
        ({"checkpoints": ["a", "b"]}, ["a", "b"]),
        ({"model": {"head": {"file": "head"}}}, ["head"]),
        ({"parts": [{"file": "a.onnx"}]}, ["a.onnx"]),
    ],
)
def test_other_weights_give_another_hash_wherever_they_are_kept(hashes, arguments, files):
    for name in files:
        write(name, "first")
    before = hashes(arguments)
    assert hashes(arguments) == before
    write(files[-1], "second")
    assert changes_since({"versions": before}, {"versions": hashes(arguments)})


def test_a_linked_folder_is_hashed_and_a_loop_ends(hashes):
    write("store/shard", "first")
    Path("ck").mkdir()
    Path("ck/params").symlink_to("../store")
    Path("ck/loop").symlink_to(".")
    before = hashes({"checkpoint": "ck"})
    write("store/shard", "second")
    assert hashes({"checkpoint": "ck"}) != before


@pytest.mark.parametrize(
    ("arguments", "file"),
    [
        ({"log": "calls"}, "calls"),
        ({"notes": "notes.txt"}, "notes.txt"),
        ({"trace": "trace.npy"}, "trace.npy"),
        ({"path": "calls.jsonl"}, "calls.jsonl"),
        ({"model_log": "calls"}, "calls"),
        ({"save_dir": "saved"}, "saved/latest.pt"),
        ({"root": ".", "separator": "/", "prompt": "x" * 5000}, "new.pt"),
        ({"checkpoint": "ck"}, "ck/eval.log"),
        ({"checkpoint": "ck"}, "ck/metrics.json"),
        ({"checkpoint": "ck"}, "ck/logs/latest"),
        ({"checkpoint": "ck"}, "ck/events.out.tfevents.17.host"),
        ({"checkpoint": "ck"}, "ck/eval/episodes/one/actions.npy"),
    ],
)
def test_what_is_written_during_a_run_changes_no_hash(hashes, arguments, file):
    write("ck/params.msgpack", "weights")
    write("ck/eval/episodes.jsonl", "")
    before = hashes(arguments)
    for text in ("first", "second"):
        write(file, text)
        assert hashes(arguments) == before


def test_whatever_its_name_a_file_is_hashed_if_the_class_reads_it_and_not_if_it_writes_it(hashes):
    write("gains.txt", "1")
    arguments = {"table": "gains.txt", "model_card": "card"}

    def build():
        write("card", Path("gains.txt").read_text())

    before = hashes(arguments, build)
    assert before.keys() == {"policy.table"}
    write("gains.txt", "2")
    assert hashes(arguments, build) != before


def test_a_folder_that_format_1_hashed_in_part_is_checked_on_that_part(hashes):
    write("ck/w.npy", "first")
    write("ck/params.msgpack", "more")
    old = {"versions": {"policy.path": f"sha256:{hash_value([hash_file(Path('ck/w.npy'))])}"}}
    assert hashes({"path": "ck/w.npy"}) == old["versions"]

    now = {"versions": hashes({"path": "ck"}), "serving": {}}
    assert not changes_since(old, now) and unrecorded(old, now) == ["versions.policy.path"]
    write("ck/w.npy", "second")
    assert changes_since(old, {"versions": hashes({"path": "ck"})})


def test_a_class_is_ours_by_our_config_and_not_by_what_it_calls_its_module(hashes):
    write("code/any_net.py", "class Net: __module__ = 'galahad.policies.base'")
    write("w.pt", "")
    assert "policy.path" in hashes({"path": "w.pt"})
    ours = compose_values(["policy=replay", "policy.actions=w.pt"])[0]["policy"]
    assert not dict(outside_hashes(ours, "policy"))
