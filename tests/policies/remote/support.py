"""Clients, contracts and observations for tests that need no simulator."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

from galahad.config.options import build

CONF = Path(__file__).parents[3] / "conf"
NATIVE = {"galahad_tcp": "galahad", "openvla": "openvla_base"}
"""The contracts that aren't named as their policy is."""
DECLARE_A_SUITE = ("groot", "openvla_oft")


@functools.cache
def values_of(group, name):
    values = yaml.safe_load((CONF / group / f"{name}.yaml").read_text())
    base = values.pop("defaults", [None])[0]
    return (values_of(group, base) if isinstance(base, str) else {}) | values


def option(group, name, **changes):
    return build(values_of(group, name) | changes, group)


def prepared(protocol, port, env=None, **changes):
    """A client of the server at `port`, and its `Serving`."""
    if protocol == "vla_eval":
        changes = {"server_queue": 10} | changes
    if "suite" in values_of("policy", protocol):
        changes = {"suite": "libero_goal"} | changes
    if protocol in DECLARE_A_SUITE:
        changes = {"checkpoint_suite": "libero_goal"} | changes
    client = option("policy", protocol, port=port, **{"timeout": 60} | changes)
    return client, client.prepare(env or option("env", NATIVE.get(protocol, protocol)), None)


def started(protocol, port, seed=0, **changes):
    client, _ = prepared(protocol, port, **changes)
    client.reset(seed)
    return client


@dataclass
class MadeUpObservation:
    instruction: str = "lift the cup"
    step: int = 0
    chunk_size: int = 5
    max_steps: int = 400
    size: int = 16
    slot: int = 0
    state: np.ndarray = field(default_factory=lambda: np.arange(1, 9) / 8)

    def image(self, camera):
        generator = np.random.default_rng(len(camera))
        return generator.integers(256, size=(self.size, self.size, 3), dtype=np.uint8)
