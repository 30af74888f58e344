"""Prepare `policy=lerobot` from its YAML file, and show it observations without a simulator."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml

from galahad.config.options import build
from galahad.policies.normalizers import SavedProcessors

CONF = Path(__file__).parents[3] / "conf"
MILK = "Pick the milk and place it in the basket"
JUICE = "Pick the orange juice and place it in the basket"


def make_policy(path, **settings):
    option = yaml.safe_load((CONF / "policy/lerobot.yaml").read_text())
    del option["defaults"]
    return build(option | {"path": str(path)} | settings, "policy")


def prepare(path, normalizer=None, chunk_size=None, env=None, latency=None, **settings):
    """The policy, reset with seed 0, and its `Serving`."""
    policy = make_policy(path, **settings)
    usual = yaml.safe_load((CONF / "env/lerobot.yaml").read_text())
    contract = build(usual | {"render_size": 64, "chunk_size": chunk_size} | (env or {}), "env")
    policy.use_latency(latency)
    serving = policy.prepare(contract, normalizer or SavedProcessors())
    policy.reset(0)
    return policy, serving


def observe(step=0, instruction=MILK):
    """Images, state and the milk's position, all drawn from `step`."""
    generator = np.random.default_rng(step)
    images = {
        name: generator.integers(0, 256, (64, 64, 3), np.uint8) for name in ("agentview", "wrist")
    }
    return SimpleNamespace(
        step=step,
        instruction=instruction,
        image=images.__getitem__,
        state=generator.normal(size=8),
        things={"milk_1": SimpleNamespace(position=generator.normal(size=3))},
    )
