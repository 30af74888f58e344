"""Let a loaded policy drive an env, as it would play a run."""

from collections.abc import Mapping, Sequence

import numpy as np

from galahad.api.serving import contract_overrides
from galahad.config.compose import compose
from galahad.config.options import build
from galahad.config.overrides import as_arguments, key_group
from galahad.errors import InputError
from galahad.gym.worker import Transition
from galahad.policies.base import Swap, traits_of
from galahad.policies.loaded import LoadedPolicy
from galahad.run import calls
from galahad.sim.world import CAMERAS


class Driver:
    """Gives an env the policy's contract, and the policy the env's resets and switches."""

    def __init__(self, policy: LoadedPolicy) -> None:
        if not isinstance(policy, LoadedPolicy):
            raise InputError(
                f"policy takes what galahad.load_policy gives, not {policy!r:.60}. A policy of "
                "your own needs no such argument: call it in your loop."
            )
        traits, contract = traits_of(policy.prepared), policy.contract
        if traits.privileged:
            raise InputError(
                f"policy={policy.name} reads true object poses, which an env doesn't give. Run it "
                "with galahad.evaluate. For scripted actions, make the env with expert=True."
            )
        sample = np.full((1, contract.action_size), 0.25)
        if traits.libero_actions and not np.array_equal(contract.to_simulator(sample), sample):
            raise InputError(
                f"policy={policy.name} gives LIBERO's own actions, which an env with "
                f"env={contract.name} would convert again. Load it with env=libero."
            )
        self._policy, self.is_scripted = policy, traits.scripted

    def overrides(
        self, arguments: list[str], config_dirs: list[str], unused: Mapping[str, str]
    ) -> list[str]:
        """The policy's overrides but for the groups `unused`, then `arguments` and its contract."""
        policy = self._policy
        config = compose([*policy.arguments, *arguments], config_dirs)
        policy.check(config, build(config.env, "env"))
        own = [each for each in policy.arguments if key_group(each) not in unused]
        chunk_size = as_arguments({"env.chunk_size": policy.contract.chunk_size})
        typed = [*own, *arguments]
        contract = contract_overrides(config, typed, config_dirs)
        return [*(each for each in typed if each not in contract), *contract, *chunk_size]

    def cameras(self, asked: Sequence[str]) -> list[str]:
        """With those that the policy reads, or all if it doesn't say which."""
        sent = self._policy.serving.record.get("cameras")
        read = [each for each in CAMERAS if not isinstance(sent, dict) or sent.get(each)]
        return list(dict.fromkeys([*asked, *read]))

    def follow(self, after: Transition, is_first: bool) -> None:
        """Call it after each reset and step."""
        policy = self._policy
        if is_first:
            self._end_episode()
            policy.prepared.reset(after.query.seed)
            policy.driver = self
        elif policy.driver is not self:
            raise InputError(
                f"policy={policy.name} has begun another episode, in another env or a run, and it "
                "keeps the state of one. Reset this env, or load a policy for each."
            )
        policy.env_query = after.query
        for event in after.events:
            if isinstance(event, Swap) and not event.flush and calls.queued_in(policy.prepared):
                raise InputError(
                    f"policy={policy.name} has a queue of its own, so with swap.queue=drain an env "
                    "can't tell when it hears the switch. Use galahad.evaluate, or flush."
                )
            policy.prepared.notify(event)
        if after.terminated or after.truncated:
            self._end_episode()

    def _end_episode(self) -> None:
        if self._policy.env_query is not None:
            self._policy.env_query = None
            calls.report_of(self._policy.prepared)
