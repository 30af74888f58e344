"""An experiment may set the protocol, and never what a policy sees and means."""

import functools

import pytest
from hydra.types import RunMode
from omegaconf import OmegaConf

from galahad.config import CONF_DIR
from galahad.config.compose import compose
from galahad.config.loader import isolated_hydra, loader
from galahad.sim.contract import PROTOCOL_KEYS

pytestmark = pytest.mark.slow


def options(group):
    return sorted(path.stem for path in (CONF_DIR / group).glob("*.yaml"))


@functools.cache
def contract_of(*overrides):
    """Unchecked, since many options need a path or a model's name before they can run."""
    with isolated_hydra():
        composed = loader(()).load_configuration("config", list(overrides), RunMode.RUN)
        return OmegaConf.to_container(composed.env), composed.hydra.sweeper.params or {}


def policy_half(*overrides):
    values, _ = contract_of(*overrides)
    return {key: value for key, value in values.items() if key not in PROTOCOL_KEYS}


@pytest.mark.parametrize("experiment", options("experiment"))
@pytest.mark.parametrize(
    "policies",
    [  # A policy has no contract, names one, or also changes it. Hydra takes minutes for them all.
        pytest.param(["in_memory", "openvla", "lerobot_evo1"], id="each_kind"),
        pytest.param(options("policy"), id="all", marks=pytest.mark.long),
    ],
)
def test_every_policy_keeps_what_it_sees_in_every_experiment(experiment, policies):
    for policy in policies:
        own = policy_half(f"policy={policy}")
        if experiment == "demo" and own["name"] == "libero":  # It has no contract of its own.
            own = policy_half("env=galahad")
        assert policy_half(f"experiment={experiment}", f"policy={policy}") == own, policy


def test_only_the_experiment_that_compares_contracts_sweeps_over_them():
    sweeps = {each: contract_of(f"experiment={each}")[1] for each in options("experiment")}
    over_env = [name for name, keys in sweeps.items() if any(k.startswith("env") for k in keys)]
    assert over_env == ["contracts"]


@pytest.mark.parametrize("policy", ["lerobot_xvla", "groot", "skilled"])
def test_steerability_gives_every_policy_resteers_protocol(policy):
    ours, resteer = (
        contract_of("experiment=steerability", f"policy={policy}")[0],
        compose(["env=resteer"]),
    )
    for key in PROTOCOL_KEYS - {"suite_steps", "fresh_budget"}:
        assert ours[key] == resteer.env[key], key
