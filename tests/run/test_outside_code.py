import importlib
import sys
from pathlib import Path

import pytest

from galahad.config.compose import compose_values
from galahad.records.hashing import hash_file, hash_value
from galahad.run.provenance import changes_since, differences, outside_hashes, unrecorded

pytestmark = pytest.mark.slow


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
    assert before.keys() == {"own_net", "own_layers", "policy.path", "policy.dump"}
    assert before["policy.dump"] == "undeclared"

    for name in ("own_layers.py", "w.npy", "dump.npy"):
        (tmp_path / name).write_text("# changed")
    after = dict(outside_hashes(option, "policy"))
    assert {name for name in before if before[name] != after[name]} == {"own_layers", "policy.path"}


@pytest.fixture
def hashes(tmp_path, monkeypatch):
    """The hashes of a user's class with these arguments."""
    monkeypatch.syspath_prepend(tmp_path / "code")
    monkeypatch.chdir(tmp_path)
    write("code/any_net.py", "class Net: pass")
    importlib.invalidate_caches()

    def of(arguments):
        option = {"_target_": "any_net.Net", **arguments}
        return {k: v for k, v in outside_hashes(option, "policy") if k.startswith("policy.")}

    yield of
    sys.modules.pop("any_net", None)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


ORBAX = ["ck/_CHECKPOINT_METADATA", "ck/params/ocdbt.process_0/d/4fe1"]


@pytest.mark.parametrize(
    ("arguments", "files"),
    [
        ({"checkpoint": "params.msgpack"}, ["params.msgpack"]),
        ({"weights": "final"}, ["final"]),
        ({"file": "gains.json"}, ["gains.json"]),
        ({"path": "ck"}, ["ck/params.msgpack", "ck/norm_stats.json"]),
        ({"path": "ck"}, ORBAX),
        ({"checkpoint": "ck"}, ["ck/params.out.kernel/0.0"]),
        ({"weights": ["a.pt", "b.pt"]}, ["a.pt", "b.pt"]),
        ({"weights": {"base": "a", "head": {"file": "head"}}}, ["a", "head"]),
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
        ({"save_dir": "saved"}, "saved/latest.pt"),
        ({"path": ".", "separator": "/", "prompt": "x" * 5000}, "new.pt"),
        ({"checkpoint": "ck"}, "ck/.cache/lock"),
        ({"checkpoint": "ck"}, "ck/__pycache__/model.pyc"),
        ({"checkpoint": "ck"}, "ck/eval/episodes/one/actions.npy"),
    ],
)
def test_what_is_written_during_a_run_changes_no_hash(hashes, arguments, file):
    write("ck/params.msgpack", "weights")
    write("ck/eval/episodes.jsonl", "")
    before = hashes(arguments)
    for text in ("first", "second"):
        write(file, text)
        assert not list(differences(before, hashes(arguments)))


def test_one_file_has_the_digest_that_released_formats_gave_it(hashes):
    write("w.npy", "first")
    digest = f"sha256:{hash_value([hash_file(Path('w.npy'))])}"
    assert hashes({"path": "w.npy"}) == {"policy.path": digest}


@pytest.mark.parametrize(
    ("arguments", "key", "digest"),
    [
        ({"path": "ck"}, "policy.path", "sha256:aa"),
        ({"path": "ck/w.npy"}, "policy.path", "sha256:aa+bb"),
        ({"ckpt": "ck/w.npy"}, "policy.ckpt", "sha256:aa"),
        ({"model": {"head": "ck/w.npy"}}, "policy.model.head", "sha256:aa+bb"),
    ],
)
def test_a_digest_by_a_former_rule_is_unchecked_and_no_change(hashes, arguments, key, digest):
    write("ck/w.npy", "first")
    old, now = {"versions": {key: digest}}, {"versions": hashes(arguments), "serving": {}}
    assert not changes_since(old, now) and unrecorded(old, now) == [f"versions.{key}"]


def test_a_class_is_ours_by_our_config_and_not_by_what_it_calls_its_module(hashes):
    write("code/any_net.py", "class Net: __module__ = 'galahad.policies.base'")
    write("w.pt", "")
    assert "policy.path" in hashes({"path": "w.pt"})
    ours = compose_values(["policy=replay", "policy.actions=w.pt"])[0]["policy"]
    assert not dict(outside_hashes(ours, "policy"))
