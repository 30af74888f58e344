import json
import re
import shutil
import subprocess
import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from galahad.cli.commands import COMMANDS
from galahad.config import CONF_DIR
from galahad.config.compose import compose
from galahad.config.settings import GROUPS
from galahad.errors import InputError
from galahad.records.run import Run
from tests.command import (
    DEMO_CELL,
    DRIFTER,
    FAKE,
    QUIET,
    SHORT,
    environment,
    fake,
    galahad,
    galahad_here,
    rows_of,
    run_into,
)

pytestmark = pytest.mark.slow

OPTIONS = [
    f"{group}={path.stem}"
    for group in (*GROUPS, "experiment")
    for path in sorted((CONF_DIR / group).glob("*.yaml"))
]
BUTTER_GOAL = "swap.goal=[in,butter_1,basket_1_contain_region]"
QUICK = (*DEMO_CELL, *SHORT, *QUIET, *FAKE)


def composed(option):
    """Compose it, with a stand-in for each value that the user must give."""
    overrides = [option]
    while True:
        try:
            return compose(overrides)
        except InputError as error:
            key, needed, _ = str(error).partition(" needs a value")
            if not needed or f"{key}=http://127.0.0.1" in overrides:
                raise
            overrides.append(f"{key}=http://127.0.0.1")


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_composes_and_passes_its_types(option):
    group, name = option.split("=")
    assert composed(option).choices[group] == name


@pytest.mark.parametrize("group", GROUPS)
def test_an_unknown_key_is_an_error_in_every_group(group):
    with pytest.raises(InputError, match=f"{group}.nonsense"):
        compose([f"+{group}.nonsense=1"])


@settings(max_examples=15)
@given(st.text("ab ,'\"\\=[]{}$:#é牛", min_size=1, max_size=12))
@example('No, the "butter" -- it\'s ${seed} \\${x}')
def test_an_instruction_arrives_as_it_was_typed(text):
    sentence = f"Take {text}"
    assert compose([f"swap.instruction={sentence}", BUTTER_GOAL]).swap.instruction == sentence


def test_a_sentence_with_commas_is_one_job_in_a_folder_with_an_equals_sign(tmp_path):
    sentence, folder = 'No, take the "butter", it\'s [red]closer', tmp_path / "lr=0.1, b"
    overrides = ("task.names=[milk]", f"swap.instruction={sentence}", BUTTER_GOAL, *SHORT)
    galahad_here("policy=idle", "-m", *fake(*overrides), f"hydra.sweep.dir={folder}")
    assert [row["instruction_B"] for row in rows_of(folder / "0")] == [sentence]
    assert not (folder / "1").exists()


def test_help_lists_the_tools_and_groups_and_cfg_prints_the_config():
    shown = galahad_here("--help")
    assert all(f"\n{name} " in shown for name in COMMANDS) and "stubborn" in shown
    assert "step: 20" in galahad_here("swap.step=20", "--cfg", "job")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["swap.stp=3"], "Did you mean swap.step"),
        (["-m", "policy=idle,obedent"], "Did you mean obedient"),
        (["task.names=[mlk]"], "pick_up_the_milk"),
        (["audti"], "Did you mean audit"),
        (["--config-dir", "nowhere"], "not a folder"),
        (["resume", "."], "not a run or a sweep"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_leaves_no_files(tmp_path, arguments, message):
    assert message in galahad_here(*arguments, cwd=tmp_path, code=2)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_policy_from_outside_the_project_runs_and_its_secret_reaches_no_record(tmp_path):
    mine = shutil.copytree(DRIFTER[1], tmp_path / "mine")
    folder = tmp_path / "run"
    overrides = (
        "policy=drifter",
        "policy.api_key=hunter2",
        *DEMO_CELL,
        *SHORT,
        "wandb=offline",
        "sim=fake",
    )
    shown = run_into(folder, "--config-dir", "mine", *overrides, cwd=tmp_path)
    assert [(row["policy"], row["key_length"]) for row in rows_of(folder)] == [("drifter", 7)]
    shown = shown.replace("\nWarnings\n", "")  # The answer's heading. No library may warn.
    assert "warn" not in shown.lower() and "my_policies" in Run(folder).manifest.versions
    assert not any(b"hunter2" in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert set(tmp_path.iterdir()) == {mine, folder}


def test_a_users_file_with_another_ending_is_named(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy" / "mine.yml").write_text("_target_: mine.Mine")
    with pytest.raises(InputError, match=r"end in \.yaml\. Rename .*mine\.yml"):
        compose(["policy=mine"], [tmp_path])


def test_a_users_file_that_hydra_would_ignore_is_named(tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy" / "idle.yaml").write_text("_target_: mine.Idle")
    with pytest.raises(InputError, match="would be ignored"):
        compose(["policy=idle"], [tmp_path])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed: 3", "# @package _global_"),
        ("# @package _global_\nseed: 3".encode("utf-8-sig"), "byte-order mark"),
        (b"---\n# @package _global_\ndefaults: [override /policy: idle]", "very first line"),
        ("# @package _global_\narm: café".encode("cp1252"), "mine.yaml is not UTF-8"),
        ("# @package _global_\nseed: 3".encode("utf-16"), "mine.yaml is not UTF-8"),
        (b"# @package _global_\ntask: {trials: [0, 025]}", "line 2: YAML reads 025 as 21"),
        (b"# @package _global_\nseed: 0\ndeadline: 1:30", "line 3: YAML reads 1:30 as 90"),
    ],
)
def test_a_users_experiment_that_hydra_cannot_read_is_explained(tmp_path, content, message):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        compose(["experiment=mine"], [tmp_path])


@pytest.mark.parametrize(
    ("override", "message"), [("verifier=null", "name of an option"), ("~env", "option of env")]
)
def test_a_group_cannot_be_left_without_an_option(override, message):
    with pytest.raises(InputError, match=message):
        compose([override])


def test_failed_jobs_stop_no_others_and_every_error_is_shown_and_saved(tmp_path):
    shown = galahad_here(
        "-m",
        *DRIFTER,
        *QUICK,
        "policy.after=0",
        "swap.step=12,-1",
        "policy.trouble=raise,null",
        f"hydra.sweep.dir={tmp_path}",
        code=1,
    )
    codes = [json.loads((tmp_path / f"{n}/status.json").read_text())["exit_code"] for n in range(4)]
    assert codes == [1, 0, 2, 2]
    assert "[HYDRA]" not in shown  # Its lines would show each job's overrides, secrets and all.
    assert shown.index("Job 3 will be refused") < shown.index("Job 0 (1 of 4)")
    summary = shown[shown.rindex("varies") :]
    assert "ValueError: boom" in summary
    assert re.findall(r"Job (\d): swap.step=-1: Input should be greater", summary) == ["2", "3"]


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers(tmp_path, launcher):
    overrides = (*DRIFTER, *QUICK, "policy.trouble=raise,null", f"hydra/launcher={launcher}")
    overrides = [each.replace("=inline", "=local") for each in map(str, overrides)]
    galahad("-m", *overrides, f"hydra.sweep.dir={tmp_path}", code=1)
    assert [rows_of(tmp_path / job)[0]["status"] for job in "01"] == ["error", "ok"]


def test_the_slurm_config_composes():
    shown = galahad_here("hydra/launcher=slurm", "--cfg", "hydra", "-p", "hydra.launcher")
    assert "SlurmLauncher" in shown and "timeout_min: 240" in shown


def test_two_launches_in_one_second_get_two_folders():
    shown = [galahad_here("--cfg", "hydra", "--resolve") for _ in range(2)]
    for parent in ("outputs", "multirun"):
        stamp = rf"dir: {parent}/[\d-]+/\d\d-\d\d-\d\d-(\d{{6}})$"
        assert len({re.search(stamp, each, re.M)[1] for each in shown}) == 2


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("galahad", {"galahad.api", "numpy", "hydra"}),
        ("galahad.cli.main, galahad.cli.entrypoint", {"galahad.api", "galahad.sim", "scipy"}),
        ("galahad.api.launchers", {"torch", "mujoco"}),
    ],
)
def test_a_start_loads_only_what_it_needs(modules, unwanted):
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment(), text=True)
    assert not unwanted & set(loaded.split())


def test_tasks_shows_both_spellings_the_objects_and_the_goal():
    shown = galahad_here("tasks", "libero_object_task", "milk")
    assert "Pick the butter" in shown and "pick up the milk" in shown
    assert "in(butter_1, basket_1_contain_region)" in shown and "orange_juice_1" in shown
