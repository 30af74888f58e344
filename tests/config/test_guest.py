"""Composing inside somebody else's Hydra app takes nothing from it, and leaves it as it was."""

import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import hydra
import pytest
from hydra import version
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer

from galahad.config.compose import amend, compose, compose_values
from galahad.errors import InputError

pytestmark = pytest.mark.slow


@pytest.fixture
def in_app(tmp_path, monkeypatch):
    """Call a function as the task of a Hydra app whose stored configs are named like ours."""
    compose()  # Hydra's plugins register themselves once in a process.
    state = Singleton.get_state()
    store = ConfigStore.instance()
    store.store("config", {"lr": 0.1, "job": "${hydra:job.name}", "seed": "theirs"})
    store.store("obedient", {"hidden": 64}, group="policy")
    store.store("mlp", {"hidden": 64}, group="policy")
    quiet = ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.job.name=train"]
    monkeypatch.setattr(sys, "argv", ["train.py", f"hydra.run.dir={tmp_path}", *quiet])
    yield lambda task: hydra.main(str(tmp_path), "config", version_base="1.2")(task)()
    Singleton.set_state(state)


def surroundings(config):
    return (
        GlobalHydra.instance().hydra,
        id(HydraConfig.instance().cfg),
        version.getbase(),
        dict(BaseContainer._resolvers),
        repr(OmegaConf.get_cache(config)),
        repr(ConfigStore.instance().repo),
        (logging.root.level, list(logging.root.handlers)),
        (list(sys.argv), os.getcwd(), dict(os.environ)),  # noqa: PTH109
    )


def test_an_app_and_galahad_each_keep_their_own_config(in_app):
    expected, _ = compose_values({"policy": "stubborn"})
    seen = []

    def train(config):
        assert "hidden" not in compose({"arm": "not composed before"}).policy
        OmegaConf.register_new_resolver("now", lambda _: "the app's", replace=True)
        before = surroundings(config)
        assert amend(compose_values({})[0], {"policy": "stubborn"}) == expected
        assert compose(["arm=${hydra:job.name}${now:%%}"]).arm == "galahad%"
        for refused in ({"policy": "mlp"}, {"lr": 1}):
            with pytest.raises(InputError, match="Unknown"):
                compose(refused)
        with ThreadPoolExecutor(3) as threads:
            composed = [threads.submit(compose, {"seed": seed}) for seed in range(3)]
            while not all(each.done() for each in composed):
                assert config.job == "train"
        assert surroundings(config) == before
        seen.extend([*(each.result().seed for each in composed), hydra.compose("config").lr])

    in_app(train)
    assert seen == [0, 1, 2, 0.1]


def test_an_apps_search_path_plugin_does_not_put_its_config_before_ours(tmp_path, monkeypatch):
    class First(SearchPathPlugin):
        def manipulate_search_path(self, search_path):
            search_path.prepend("app", f"file://{tmp_path}")

    (tmp_path / "config.yaml").write_text("lr: 0.1")
    monkeypatch.setitem(Plugins.instance().plugin_type_to_subclass_list, SearchPathPlugin, [First])
    assert compose({"arm": "beside a plugin"}).seed == 0


def test_composing_again_sees_all_that_has_changed_since(tmp_path, monkeypatch):
    (tmp_path / "experiment").mkdir()
    for name in ("idle", "hover"):
        (tmp_path / "experiment/mine.yaml").write_text(f"# @package _global_\narm: {name}")
        monkeypatch.setenv("MY_POLICY", name)
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        values, launch = compose_values({})
        assert (values["task"]["trials"], launch.working_dir) == (1, str(tmp_path / name))
        values["task"]["trials"] = 7
        monkeypatch.chdir(tmp_path)
        assert compose(["policy=${oc.env:MY_POLICY}"]).choices["policy"] == name
        assert compose(["experiment=mine"], [tmp_path]).arm == name


def test_a_process_with_no_app_can_start_one_afterwards():
    before = version.getbase(), dict(BaseContainer._resolvers), HydraConfig.initialized()
    compose()
    assert before == (version.getbase(), BaseContainer._resolvers, HydraConfig.initialized())
    assert not GlobalHydra.instance().is_initialized()
