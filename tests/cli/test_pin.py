import shutil

import pytest

import galahad
from galahad.errors import InputError
from galahad.records.pin import read_pin
from tests.command import (
    DEMO_CELL,
    DRIFTER,
    QUIET,
    SHORT,
    USER_OPTIONS,
    fake,
    fake_run,
    galahad_here,
    galahad_inline,
    tree_bytes,
)
from tests.records.pins import pin_text

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outside_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pinned")
    overrides = (*DRIFTER, *DEMO_CELL, *SHORT, "policy.api_key=${oc.env:MY_KEY}")
    fake_run(folder / "run", *overrides, env={"MY_KEY": "hunter2"})
    galahad_here("pin", folder / "run", "--out", folder / "pin.yaml")
    return folder


def test_a_pinned_sweep_reproduces_to_the_same_bytes(demo_sweep, tmp_path):
    galahad_here("pin", demo_sweep, "--out", tmp_path / "pin.yaml")
    shown = galahad_inline("reproduce", "pin.yaml", *QUIET, "--out", "again", cwd=tmp_path)
    assert shown.index("Nothing in the environment differs") < shown.index(
        "2 of 2 episodes came out the same"
    )
    assert all(tree_bytes(tmp_path / "again" / job) == tree_bytes(demo_sweep / job) for job in "01")


def test_one_pin_covers_several_folders_and_each_run_once(tmp_path):
    jobs = fake("policy=idle", "swap.step=5,15", *DEMO_CELL, *SHORT)
    galahad_here("-m", *jobs, f"hydra.sweep.dir={tmp_path / 'sweep'}")
    fake_run(tmp_path / "run", "policy=idle", "swap.step=9", *DEMO_CELL, *SHORT)
    shutil.copytree(tmp_path / "run", tmp_path / "a copy")
    (tmp_path / "a copy/episodes.jsonl").write_text("")
    galahad_here("pin", "a copy", "sweep", "sweep/1", "run", "--out", "pin.yaml", cwd=tmp_path)
    pin = read_pin(tmp_path / "pin.yaml")
    assert [job.config["swap"]["step"] for job in pin.jobs] == [9, 5, 15]
    command = ("reproduce", "pin.yaml", "executor=inline", "--trust", "--config-dir", USER_OPTIONS)
    shown = galahad_here(*command, "--out", "again", cwd=tmp_path)
    assert "3 of 3 episodes came out the same" in shown

    given = galahad.load(tmp_path / "run", tmp_path / "sweep")
    assert read_pin(given.pin(tmp_path / "other.yaml")) == pin


def test_a_pin_too_large_to_read_is_not_written(outside_run, tmp_path, monkeypatch):
    monkeypatch.setattr("galahad.api.products.MAX_PIN_BYTES", 100)
    with pytest.raises(InputError, match="Pin fewer runs"):
        galahad.load(outside_run / "run").pin(tmp_path / "pin.yaml")
    assert not (tmp_path / "pin.yaml").exists()


def test_a_pin_holds_no_secret_and_no_path_of_the_machine(outside_run):
    text = (outside_run / "pin.yaml").read_text()
    assert "${oc.env:MY_KEY}" in text
    assert not any(word in text for word in ("hunter2", str(USER_OPTIONS), str(outside_run)))


@pytest.mark.parametrize(
    "target", ["my_policies.Drifter", "galahad.workers.local.subprocess.Popen"]
)
def test_a_class_from_outside_is_named_and_needs_the_flag(outside_run, tmp_path, target):
    text = (outside_run / "pin.yaml").read_text().replace("my_policies.Drifter", target)
    (tmp_path / "pin.yaml").write_text(text)
    shown = galahad_here(
        "reproduce", "pin.yaml", "--config-dir", USER_OPTIONS, cwd=tmp_path, code=2
    )
    assert target in shown and "--trust" in shown


def test_differences_in_the_environment_and_the_outcome_are_named(outside_run, tmp_path):
    text = (outside_run / "pin.yaml").read_text().replace("mujoco: 3.3.2", "mujoco: 3.3.1")
    (tmp_path / "pin.yaml").write_text(text)
    command = ("reproduce", "pin.yaml", "--trust", "--config-dir", USER_OPTIONS, "policy.speed=0.1")
    command += ("executor=inline",)
    assert "environment variable MY_KEY" in galahad_here(*command, cwd=tmp_path, code=2)
    shown = galahad_here(*command, cwd=tmp_path, env={"MY_KEY": "another"}, code=1)
    assert (
        "versions.mujoco: was 3.3.1, is 3.3.2" in shown
        and "0 of 1 episodes came out the same" in shown
    )


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    jobs = fake("policy=idle", "swap.step=5,15", *DEMO_CELL, *SHORT)
    galahad_here("-m", *jobs, f"hydra.sweep.dir={folder}")
    return pin_text(folder)


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("---\n" + text.replace("seed: 0\n", "seed: 0  # für Tabelle 2\n\n")).encode(),
    ],
)
def test_a_pin_loads_as_people_save_it(text, tmp_path, edit):
    (tmp_path / "clean.yaml").write_text(text)
    (tmp_path / "edited.yaml").write_bytes(edit(text))
    assert read_pin(tmp_path / "edited.yaml") == read_pin(tmp_path / "clean.yaml")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "not a pin"),
        (lambda text: text[: text.index("- folder: '1'")], "cut off"),
        (lambda text: text.replace("    seed: 0", "\tseed: 0"), "not valid YAML.*line"),
        (lambda text: text.replace("    seed: 0", "    seed: 0\n    seed: 1"), "gives seed again"),
        (lambda text: text.replace("format_version: ", "format_version: 9"), "format version 9"),
        (lambda text: text.replace("trial: 0", "trial: first"), "trial='first'"),
        (lambda text: text.replace("folder: '1'", "folder: ../up"), "folder="),
        (
            lambda text: text.replace("seed: 0", "seed: !!python/name:os.getcwd ''"),
            "not valid YAML",
        ),
    ],
)
def test_a_damaged_pin_names_its_fault(text, tmp_path, damage, cause):
    (tmp_path / "pin.yaml").write_text(damage(text))
    with pytest.raises(InputError, match=cause):
        read_pin(tmp_path / "pin.yaml")
