from galahad.experiment.outside_code import outside_hashes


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
