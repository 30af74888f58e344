"""Refuse a policy that may keep a queue of actions which galahad could not empty."""

from collections.abc import Iterable

import numpy as np

from galahad.errors import InputError
from galahad.policies.adapting import as_array, has_method, is_built_in
from galahad.policies.base import ACTION_SIZE, Policy, traits_of
from galahad.policies.process_state import seed_generators
from galahad.policies.slots import keeps_state_by_slot
from galahad.policies.trial import LEAST_ROUNDING, Sample, end_episode
from galahad.sim.observation import Observation

METHODS = {
    "reset": "def reset(self, seed): self.queue.clear()",
    "notify": "def notify(self, event):\n        if event.flush: self.queue.clear()",
    "queued_actions": "def queued_actions(self): return len(self.queue)",
}


def missing_methods(policy: Policy, needed: Iterable[str]) -> list[str]:
    """Those of `needed` that a queue in this policy would lack."""
    if is_built_in(policy):
        return []
    missing = [name for name in needed if not has_method(policy, name)]
    return [name for name in missing if name != "reset" or not keeps_state_by_slot(policy)]


def refuse_hidden_queue(policy: Policy, missing: list[str], samples: Iterable[Sample]) -> None:
    """Judge by the first of `samples` that the policy answers with actions."""
    for sample in samples if missing else ():
        try:
            sign = _sign_of_a_queue(policy, sample)
        except Exception:  # The episode will meet the same error or finish, and record it.
            continue
        if sign is not None:
            raise InputError(_advice(policy, sign, missing))
        return


def _sign_of_a_queue(policy: Policy, sample: Sample) -> str | None:
    traits, first = traits_of(policy), sample(0, 0)
    try:
        policy.reset(first.seed)
        length = len(_ask(policy, first))
        if length == 1 and not traits.stateless:
            return "answers with one action at a time"
        if length >= max(first.chunk_size, 2) or (traits.stateless and not traits.reproducible):
            return None
        one, other = (_ask(policy, sample(0, length)) for _ in range(2))
    finally:
        end_episode(policy)
    if one.shape == other.shape and np.allclose(one, other, 0, LEAST_ROUNDING, equal_nan=True):
        return None
    return f"answers with only {length} action(s), and with others when it is asked the same again"


def _ask(policy: Policy, observation: Observation) -> np.ndarray:
    seed_generators(observation.seed)
    actions = as_array(policy.act(observation))
    if actions.ndim != 2 or actions.shape[1] < ACTION_SIZE:
        raise ValueError("These are no actions.")
    return actions


def _advice(policy: Policy, sign: str, missing: list[str]) -> str:
    traits = traits_of(policy).model_dump(exclude_defaults=True)
    traits |= {"reproducible": False} if traits.get("stateless") else {"stateless": True}
    declared = ", ".join(f"{name}={value}" for name, value in traits.items())
    methods = "".join(f"    {METHODS[name]}\n" for name in missing)
    return (
        f"The policy {sign}, so it may keep a queue, whose actions would outlast a switch or an "
        "episode. Return the model's whole chunk, which galahad then queues. Or add this to the "
        f"policy's class, with `pass` or `return 0` where there is no queue:\n{methods}"
        "If it keeps nothing from one call to the next, add this instead:\n"
        "    from galahad.records.schema import PolicyTraits\n"
        f"    traits = PolicyTraits({declared})\n"
        "For a function, write `policy.traits = ...` after it. For a method, pass its object, or "
        "wrap it in a function."
    )
