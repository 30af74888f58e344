"""Build and prepare a config's policy, in whichever process will call it."""

from dataclasses import dataclass, field

from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.policies.adapting import as_policy
from galahad.policies.base import HasTimeBudget, Policy, Prepares, ReadsDepth, Serving, traits_of
from galahad.policies.in_memory import with_identity
from galahad.policies.latency import tell_latency
from galahad.policies.normalizers import NoNormalizer
from galahad.policies.wrapping import loaded_in, prepare_loaded
from galahad.records.schema import PolicyTraits
from galahad.sim.contract import Contract


@dataclass(frozen=True)
class PolicyFacts:
    """All that a worker needs to know of a prepared policy, wherever that is."""

    traits: PolicyTraits
    serving: Serving
    max_seconds: float | None
    reads_depth: bool
    hashes: dict[str, str] = field(default_factory=dict)
    """Of its code and files, where it was built elsewhere from an option."""

    @classmethod
    def of(cls, policy: Policy, serving: Serving) -> "PolicyFacts":
        max_seconds = policy.max_seconds if isinstance(policy, HasTimeBudget) else None
        reads_depth = isinstance(policy, ReadsDepth) and policy.reads_depth
        return cls(traits_of(policy), serving, max_seconds, reads_depth)


def prepare_policy(
    config: RunConfig, contract: Contract, in_memory: object = None
) -> tuple[Policy, Serving]:
    """Build the policy, unless it is `in_memory`, and let it load, connect and check."""
    if in_memory is not None and (loaded := loaded_in(in_memory)):
        loaded.check(config, contract)
        policy, serving = prepare_loaded(in_memory, loaded, contract, NoNormalizer())
        return policy, with_identity(serving, in_memory)
    policy = as_policy(build(config.policy, "policy") if in_memory is None else in_memory)
    normalizer = build(config.normalizer, "normalizer")
    if not isinstance(normalizer, NoNormalizer) and not traits_of(policy).takes_normalizer:
        raise InputError(
            f"policy={config.choices['policy']} would ignore "
            f"normalizer={config.choices['normalizer']}. Use normalizer=none."
        )
    tell_latency(policy, config.latency.planned, config.choices["policy"])
    serving = policy.prepare(contract, normalizer) if isinstance(policy, Prepares) else Serving()
    if contract.control == "absolute" and traits_of(policy).libero_actions:
        raise InputError(
            f"policy={config.choices['policy']} gives deltas, which env.control=absolute would "
            "read as poses. Add env.control=delta env.action_layout=axis_angle."
        )
    return policy, serving if in_memory is None else with_identity(serving, in_memory)
