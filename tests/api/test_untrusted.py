"""What a stranger's pin or folder may do, and what a pin tells of its author."""

import getpass
import json
import re
import shutil

import numpy as np
import pytest
import yaml

from galahad.api.products import _wandb_option
from galahad.api.reproducing import _config
from galahad.config import CONF_DIR
from galahad.config.compose import compose_values
from galahad.config.trust import is_allowed, leaves
from galahad.records.pin import read_pin
from tests.command import DEMO_CELL, FAKE, SHORT, USER_OPTIONS, fake, fake_run, galahad_here
from tests.records.pins import pin_text

pytestmark = pytest.mark.slow

HERE = (*FAKE, "--config-dir", USER_OPTIONS)
AGENT = ("policy=coding_agent", "policy.client.base_url=null", "policy.client.model=null")
HUB = ("policy=lerobot_pi05",)
OPTIONS = [
    f"{path.parent.name}={path.stem}"
    for group in ("policy", "probe", "swap", "detector", "verifier", "normalizer")
    for path in sorted(CONF_DIR.glob(f"{group}/*.yaml"))
    if "???" not in path.read_text() and "shared/model" not in path.read_text()
]


@pytest.fixture(scope="module")
def idle_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("idle")
    fake_run(folder, "policy=idle", *DEMO_CELL, *SHORT)
    return folder


def pin_with(run, file, *overrides):
    """A pin whose config is what these overrides give."""
    pin = yaml.safe_load(pin_text(run))
    pin["jobs"][0]["config"] = compose_values([*DEMO_CELL, *SHORT, *overrides])[0]
    file.write_text(yaml.safe_dump(pin))
    return file


@pytest.mark.parametrize(
    "overrides",
    [
        (*HUB, "policy.trust_remote_code=true"),
        (*HUB, "policy.trust_remote_code=1"),
        (*HUB, "+policy.overrides.trust_remote_code=true"),
        (*HUB, "policy.plugins=[this]"),
        (*HUB, "policy.path=someone/model"),
        (*AGENT, "policy.sandbox.enabled=false"),
        (*AGENT, "policy.sandbox.enabled=0"),
        (*AGENT, "policy.client.api_key_env=MY_KEY"),
        (*AGENT, "policy.client.base_url=http://127.0.0.1:1/v1"),
        ("policy=openpi", "policy.host=elsewhere.invalid"),
        ("policy=openpi", "policy.api_key_env=OPENPI_API_KEY"),
        ("policy=openpi", "+policy.cameras._target_=galahad.agents.sandbox.Sandbox"),
        ("policy=reference", "policy.program=theirs.py"),
        ("policy=harness", "policy.folder=anywhere"),
        ("verifier=blind", "verifier/backend=local", "verifier.backend.model=someone/model"),
        ("probe=wordings", "swap.to=null", "probe.file=/private/words.csv"),
        ("swap.to=null", "swap.file=a/../../words.csv"),
        ("task.folder=mine", "task.module=this"),
        ("detector._target_=galahad.agents.sandbox.Sandbox",),
        (r"wandb.name='\${oc.env:MY_KEY}'",),
    ],
    ids=lambda overrides: overrides[-1],
)
def test_what_is_not_on_the_list_is_refused_by_its_key(idle_run, tmp_path, overrides):
    pin = pin_with(idle_run, tmp_path / "pin.yaml", *overrides)
    env = {"OPENPI_API_KEY": "mine", "MY_KEY": "mine"}
    shown = galahad_here("reproduce", pin, *HERE, cwd=tmp_path, env=env, code=2)
    assert f"  {overrides[-1].lstrip('+').partition('=')[0]}=" in shown and "--trust" in shown
    assert list(tmp_path.iterdir()) == [pin]


@pytest.mark.long
@pytest.mark.parametrize("option", OPTIONS)
def test_our_own_options_need_no_trust(option, monkeypatch):
    monkeypatch.delenv("OPENPI_API_KEY", raising=False)
    refused = [key for key, v in leaves(compose_values([option])[0]) if not is_allowed(key, v)]
    assert refused == (["policy.path"] if option == "policy=lerobot_groot" else [])


@pytest.mark.parametrize(
    "overrides",
    [
        ("latency.steps=2", "latency.mode=skip"),
        ("latency.ms=120",),
        ("perturb=light", "perturb.level=0"),
        ("perturb=all", "perturb.level=[2,4]", "perturb.kinds=[camera]"),
    ],
    ids=" ".join,
)
def test_a_delay_or_a_perturbation_needs_no_trust(overrides):
    values = compose_values(list(overrides))[0]
    assert [key for key, value in leaves(values) if not is_allowed(key, value)] == []


def test_what_the_user_types_needs_no_trust_and_covers_no_other_key(idle_run, tmp_path):
    theirs = ("policy.plugins=[this]", "policy.path=someone/model")
    pin = pin_with(idle_run, tmp_path / "pin.yaml", *HUB, *theirs)
    shown = galahad_here("reproduce", pin, theirs[1], *HERE, cwd=tmp_path, code=2)
    assert "policy.plugins=" in shown and "policy.path=" not in shown
    own = ("policy=idle", "normalizer=none", "env=libero", "wandb=disabled", "audit=none")
    assert "1 of 1 episodes came out" in galahad_here("reproduce", pin, *own, *HERE, cwd=tmp_path)


def test_a_pin_cannot_hide_a_cluster_or_an_account_behind_its_choices(idle_run, tmp_path):
    theirs = ("executor=ray", "+executor.runtime_env.pip=[x]", "wandb=online", "wandb.entity=them")
    file = pin_with(idle_run, tmp_path / "pin.yaml", "policy=idle", *theirs)
    pin = yaml.safe_load(file.read_text())
    config = pin["jobs"][0]["config"]
    config["choices"] |= {"executor": "local", "wandb": "offline"}
    file.write_text(yaml.safe_dump(pin))
    used = _config(read_pin(file).jobs[0], [], [])
    assert "runtime_env" not in used["executor"]
    assert (used["wandb"]["mode"], used["wandb"]["entity"]) == ("offline", None)


def test_a_config_dir_does_not_let_a_folder_choose_any_class_to_rescore_with(idle_run, tmp_path):
    run = shutil.copytree(idle_run, tmp_path / "run")
    manifest = json.loads((run / "manifest.json").read_text())
    manifest["config"]["detector"] = {"_target_": "collections.OrderedDict"}
    (run / "manifest.json").write_text(json.dumps(manifest))
    shown = galahad_here("rescore", run, "thresholds.near=0.1", "-cd", USER_OPTIONS, code=2)
    assert "collections.OrderedDict, which isn't galahad's" in shown


def test_a_folder_cannot_have_a_variable_logged():
    assert _wandb_option({"project": "${oc.env:HOME}"}, {})["project"] == "galahad"


def test_a_pin_keeps_nothing_private_and_takes_a_value_for_each_path(tmp_path, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "annlee")
    monkeypatch.chdir(tmp_path)
    files = [tmp_path / "Ann Lee" / "first.npy", tmp_path / "annlee" / "second.npy"]
    for number, file in enumerate(files):
        file.parent.mkdir()
        np.save(file, np.full((30, 7), number / 10))
    replays = (
        "policy=replay",
        f"policy.actions='{files[0]}',annlee/second.npy",
        "wandb.entity=lab",
    )
    galahad_here(
        "-m", *fake(*replays, "wandb.project=anns", *DEMO_CELL, *SHORT), "hydra.sweep.dir=s"
    )
    galahad_here("pin", "s", "--out", "pin.yaml")
    text = (tmp_path / "pin.yaml").read_text()
    assert not re.search(rf"{tmp_path.name}|Lee|annlee|anns|\blab\b", text)

    shown = galahad_here("reproduce", "pin.yaml", *HERE, code=2)
    names = re.findall(r"(\w+)=\.\.\.  \(or policy\.actions=", shown)
    given = [f"{name}={file}" for name, file in zip(names, files, strict=True)]
    shown = galahad_here("reproduce", "pin.yaml", *given, "wandb=disabled", *HERE)
    assert "2 of 2 episodes came out the same, bit for bit" in shown


@pytest.mark.parametrize(
    "secret", ["policy.api_key=hunter2", "policy.api_key=hunter2,'hunter 3'", "policy=keyed"]
)
def test_no_file_of_a_sweep_has_a_secret(tmp_path, secret):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/keyed.yaml").write_text("defaults: [drifter, _self_]\napi_key: hunter2\n")
    policy = () if secret == "policy=keyed" else ("policy=drifter",)
    jobs = fake(*policy, secret, *DEMO_CELL, *SHORT)
    shown = galahad_here("-m", *jobs, "-cd", tmp_path, f"hydra.sweep.dir={tmp_path / 's'}")
    files = [path for path in (tmp_path / "s").rglob("*") if path.is_file()]
    assert (
        f"{secret.count(',') + 1} jobs ended well" in shown
        and tmp_path / "s/multirun.yaml" in files
    )
    assert [path.name for path in files if b"hunter" in path.read_bytes()] == []


def test_a_secret_is_not_put_into_a_folders_name(tmp_path):
    jobs = fake("policy=drifter", "policy.api_key=hunter2", *DEMO_CELL, *SHORT)
    named = "hydra.sweep.subdir=${hydra.job.override_dirname}"
    assert "a folder's name" in galahad_here("-m", *jobs, named, cwd=tmp_path, code=2)


def test_no_bundle_is_made_while_a_secret_cannot_be_searched_for(tmp_path):
    keyed = ("policy=drifter", "policy.api_key=${oc.env:MY_KEY}", *DEMO_CELL, *SHORT)
    fake_run(tmp_path / "run", *keyed, env={"MY_KEY": "hunter2"})
    shown = galahad_here("export", "run", "--no-clip", "--out", "bundle", cwd=tmp_path, code=2)
    assert "secrets in MY_KEY" in shown and not (tmp_path / "bundle").exists()
