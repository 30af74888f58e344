import shutil

import pytest

from galahad.errors import InputError
from galahad.records.run import Run, open_run


@pytest.fixture
def folder(demo_sweep, tmp_path):
    return shutil.copytree(demo_sweep / "0", tmp_path / "run")


def read_whole(folder):
    run = open_run(folder)
    return [
        (row, run.meta(row.episode_id), run.trace(row.episode_id).n_steps) for row in run.rows()
    ]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("manifest.json", lambda data: data[:100], "manifest.json can't be read"),
        ("manifest.json", lambda data: b"[]", "format version None"),
        ("manifest.json", lambda data: data.replace(b'version": 3', b'version": 9'), "version 9"),
        ("episodes.jsonl", lambda data: data[:-20], "line 1"),
        ("episodes.jsonl", lambda data: data * 2, "twice"),
        (
            "episodes.jsonl",
            lambda data: data.replace(b'goal":false', b'goal":"False"'),
            "success_old_goal",
        ),
        (
            "episodes.jsonl",
            lambda data: data.replace(b'_id":"milk', b'_id":"../milk'),
            "isn't in the plan",
        ),
        ("episodes/*/actions.npy", lambda data: data[:200], "actions.npy can't be read"),
        ("episodes/*/eef.npy", lambda data: b"", "eef.npy can't be read"),
        ("episodes/*/traj.npz", lambda data: data[:-99], "traj.npz can't be read"),
        ("episodes/*/meta.json", lambda data: b"{}", "meta.json is damaged"),
    ],
)
def test_damage_is_named(folder, name, damage, cause):
    path = next(folder.glob(name))
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_whole(folder)


def test_a_folder_that_went_through_windows_reads_the_same(folder):
    clean = read_whole(folder)
    for path in (folder / "manifest.json", folder / "episodes.jsonl"):
        path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    assert read_whole(folder) == clean


def test_an_id_cant_lead_out_of_the_folder(folder):
    with pytest.raises(InputError, match="not an episode id"):
        Run(folder).episode_dir("../elsewhere")
