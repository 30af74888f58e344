"""What the serving records of all learned policies share."""

import json
from collections.abc import Mapping
from typing import Any, Literal, Protocol, runtime_checkable

import numpy as np

from galahad.errors import InputError
from galahad.policies.base import Policy
from galahad.sim.observation import Observation

Requirements = dict[str, Any]
"""`policy.require`: the values that the serving record must have, nested or by dotted key."""
InstructionEffect = Literal["heard", "reset", "no_effect", "unverified"]
"""What becomes of a new sentence. A serving record has one for each `swap.queue`, under
`new_instruction`: it was shown to reach the model; the model is reset so that it does; no sentence
changes the actions; or it is sent, and what the server does with it can't be seen."""
MIXES_EPISODES = (
    "{key} would mix episodes: with policy.has_memory=true, the server's one model remembers the "
    "queries of all connections. Set {key}=1, or policy.has_memory=false if the model itself keeps "
    "no history and no queue."
)


@runtime_checkable
class SharesMemory(Protocol):
    def shares_memory(self) -> bool:
        """Whether its queries can change the answers that another copy of it gets."""


@runtime_checkable
class Forks(Protocol):
    def fork(self) -> Policy:
        """A prepared copy with the same weights and its own state, for one more connection.

        The server makes a slot of each. Only `HasSlots` lets them share a batch.
        """


@runtime_checkable
class SendsState(Protocol):
    def sent_state(self, observation: Observation) -> np.ndarray | None:
        """The state as its model gets it, if that isn't `policy_state`. None if it gets none."""


def policy_state(observation: Observation, zero_state: bool) -> np.ndarray:
    """The contract's state vector, or as many zeros for a policy that is served without one."""
    return np.zeros_like(observation.state) if zero_state else observation.state


def state_as_sent(
    policy: object, record: Mapping[str, Any], seen: Observation
) -> np.ndarray | None:
    """What the policy's model gets, if anything. `record` is the policy's `Serving.record`."""
    if isinstance(policy, SendsState):
        return policy.sent_state(seen)
    return policy_state(seen, record.get("zero_state", False))


def enforce(require: Requirements, record: Mapping[str, Any]) -> None:
    """Refuse to run unless `record`, a policy's `Serving.record`, has every required value."""
    served = _flatten(record)
    for key, wanted in _flatten(require).items():
        demand = f"policy.require asks for {key}={_show(wanted)}"
        if key not in served:
            raise InputError(
                f"{demand}, but this policy's serving record has no such key. "
                f"It has: {', '.join(sorted(served))}."
            )
        if served[key] != wanted:
            raise InputError(f"{demand}, but the policy is served with {key}={_show(served[key])}.")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = list(value) if isinstance(value, tuple) else value
    return flat


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
