"""An option of the `policy` group as an object of the caller's, which keeps its contract."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from galahad.config.compose import compose
from galahad.config.options import Closes
from galahad.config.overrides import as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.policies.adapting import as_choice
from galahad.policies.base import Event, Finish, Policy, Serving, traits_of
from galahad.policies.process_state import eval_mode
from galahad.sim.contract import PROTOCOL_KEYS, Contract
from galahad.sim.observation import Observation


class LoadedPolicy:
    """What `load_policy` gives. It answers only where its contract is known to be in force."""

    def __init__(
        self,
        policy: Policy,
        serving: Serving,
        contract: Contract,
        config: RunConfig,
        arguments: list[str],
        config_dirs: list[str],
    ) -> None:
        self.name = config.choices["policy"]
        self.contract = contract.for_policy(serving.chunk_size)
        """What its observations and its actions mean."""
        self.traits = traits_of(policy)
        self.prepared, self.serving, self.config = policy, serving, config
        self.arguments, self.config_dirs = arguments, config_dirs
        # The env that it drives sets these two, the second only while it waits for an action.
        self.driver: object = None
        self.env_query: EnvQuery | None = None
        self._is_in_run = False

    def act(self, observation: Observation | Mapping[str, Any]) -> np.ndarray | Finish:
        """A chunk (n, `contract.action_size`) or a `Finish`. It also takes an env's dict."""
        if isinstance(observation, Mapping):
            if self.env_query is None:
                raise InputError(
                    f"policy={self.name} needs its own contract, and to hear of resets and "
                    "switches. Make the env with galahad.make_env(overrides, policy=policy), and "
                    "ask only while its episode is under way."
                )
            seen: Any = _DictObservation(observation, self.env_query)
            with eval_mode(self.prepared):
                return as_choice(self.prepared.act(seen))
        if not self._is_in_run:
            raise InputError(
                f"policy={self.name} was called by a policy in which galahad had not found it, so "
                "this run doesn't have its contract. Keep it as an attribute of the object that "
                "you evaluate, or name it in the function that you evaluate."
            )
        return as_choice(self.prepared.act(observation))

    __call__ = act

    def reset(self, seed: int) -> None:
        """Does nothing, so that a wrapper may pass the call on: the run or the env resets it."""

    def notify(self, event: Event) -> None:
        """Does nothing, like `reset`."""

    def close(self) -> None:
        """Close its connection, if it has one."""
        if isinstance(self.prepared, Closes):
            self.prepared.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<LoadedPolicy: policy={self.name} env={self.contract.name}>"

    @contextmanager
    def in_run(self) -> Iterator[None]:
        """Inside, it answers. The run must have passed `check`."""
        self._is_in_run = True
        try:
            yield
        finally:
            self._is_in_run = False

    def check(self, config: RunConfig, contract: Contract) -> None:
        """Refuse a run that would have loaded it otherwise. The protocol is the run's to set."""
        own, other = asdict(self.contract), asdict(contract.for_policy(self.serving.chunk_size))
        differing = {
            f"env.{key}": (own.get(key), value)
            for key, value in other.items()
            if key not in (*PROTOCOL_KEYS, "name") and own.get(key) != value
        }
        if config.latency.planned != self.config.latency.planned:
            differing["latency"] = dict(self.config.latency), dict(config.latency)
        if config.task.suite != self.config.task.suite and self._depends_on(config.task.suite):
            differing["task.suite"] = self.config.task.suite, config.task.suite
        if differing:
            found = "; ".join(f"{key} is {new}, not {old}" for key, (old, new) in differing.items())
            raise InputError(
                f"policy={self.name} was loaded and checked for other settings: here {found}. "
                "If you mean that, give those overrides to load_policy."
            )

    def _depends_on(self, suite: object) -> bool:
        """Whether its option follows the suite, as to choose its weights or to check them."""
        other = compose([*self.arguments, *as_arguments({"task.suite": suite})], self.config_dirs)
        return (other.policy, other.normalizer) != (self.config.policy, self.config.normalizer)


@dataclass(frozen=True)
class EnvQuery:
    """What an `Observation` has, and an env's dict lacks."""

    step: int
    chunk_size: int
    max_steps: int
    seed: int
    delay: int
    actions_left: np.ndarray | None
    slot: int = 0


class _DictObservation:
    """An env's observation, as far as it can stand for a run's."""

    def __init__(self, values: Mapping[str, Any], query: EnvQuery) -> None:
        self._values = values
        self.instruction, self.state = self._read("instruction"), self._read("state")
        vars(self).update(asdict(query))

    def image(self, camera: str) -> np.ndarray:
        return np.asarray(self._read(camera))

    def _read(self, key: str) -> Any:
        if key not in self._values:
            raise InputError(
                f"The policy reads {key!r}, and the observation has only {', '.join(self._values)}."
            )
        return self._values[key]

    def __getattr__(self, name: str) -> Any:
        if name not in vars(Observation):
            raise AttributeError(name)
        raise InputError(
            f"The policy reads observation.{name}, which an env doesn't give. Run it with "
            "galahad.evaluate. For scripted actions, make the env with expert=True."
        )
