"""The `policy=lerobot` option. Building it loads nothing; `prepare` does."""

import copy
import functools
import importlib
import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field

from galahad.errors import InputError, describe, missing_extra
from galahad.policies.base import Event, Finish, Serving, Swap
from galahad.policies.checkpoints import (
    CheckpointSuite,
    RunSuites,
    check_suite,
    find_folder,
    hash_files,
)
from galahad.policies.normalizers import Normalizer
from galahad.policies.serving import Requirements, enforce
from galahad.records.hashing import derive_seed
from galahad.records.latency import Latency
from galahad.records.schema import UNUSABLE_OUTPUT, PolicyTraits
from galahad.records.weights import Published
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation

if TYPE_CHECKING:
    from galahad.policies.lerobot.batching import ModelInput
    from galahad.policies.lerobot.checks import MeasuredTraits
    from galahad.policies.lerobot.processors import Processors


@dataclass
class LeRobotPolicy:
    """A lerobot checkpoint. conf/policy/lerobot.yaml explains the fields."""

    path: Annotated[str, Field(min_length=1)]
    cameras: dict[Literal["agentview", "wrist"], str | list[str] | None]
    config: str | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    unused_cameras: list[str] = field(default_factory=list)
    objects: list[str] | None = None
    zero_state: bool = False
    require: Requirements = field(default_factory=dict)
    plugins: list[str] = field(default_factory=list)
    trust_remote_code: bool = False
    published: Published | None = None
    suite: RunSuites = None
    checkpoint_suite: CheckpointSuite | None = None

    takes_suites = True
    real_time_chunking = True
    """`prepare` refuses a type that has none."""

    def __post_init__(self) -> None:
        if importlib.util.find_spec("lerobot") is None:
            raise missing_extra("policy=lerobot", "lerobot")
        self.traits = PolicyTraits(privileged=bool(self.objects), takes_normalizer=True)
        self._slots: dict[int, LeRobotPolicy] = {}
        self._why_unbatched: str | None = None
        self._latency: Latency | None = None

    def use_latency(self, latency: Latency | None) -> None:
        self._latency = latency

    def prepare(self, contract: Contract, normalizer: Normalizer) -> Serving:
        # What is quick to refuse comes before lerobot's slow import, and that before the weights.
        check_suite(self.checkpoint_suite, self.suite)
        weights = find_folder(self.path, "policy.path", with_weights=True)
        config_folder = find_folder(self.config, "policy.config") if self.config else weights
        statistics = normalizer.statistics(weights)
        if statistics.one_is_open and contract.gripper == "as_is":
            raise InputError(
                f"In {statistics.file} the gripper runs from 0 for closed to 1 for open, and "
                "LIBERO's from 1 to -1. Add env.gripper=one_is_open."
            )

        from galahad.policies.lerobot import actions, checks, loading, tokens
        from galahad.policies.lerobot.model import LoadedModel
        from galahad.policies.lerobot.processors import load_processors

        self._import_plugins()
        config = loading.load_config(
            config_folder, self.overrides, self.device, self.trust_remote_code
        )
        if getattr(config, "per_episode_seed", False):  # MolmoAct2's.
            raise InputError(
                "With per_episode_seed, the checkpoint seeds its noise by a count of its episodes, "
                "so each would depend on those before it, and conditions would share no noise. "
                "Add +policy.overrides.per_episode_seed=false."
            )
        processors = load_processors(config, statistics)
        self._connect_inputs(config, processors)
        actions.check_control(config, processors, contract)

        def model_with(own: "Processors") -> LoadedModel:
            if actions.is_converted(config):
                actions.add_env_steps(config, own, self._inputs.cameras)
            return LoadedModel(loading.load_model(weights, config), own.pre, own.post)

        self._loaded = model_with(processors)
        self._shared, self._why_unbatched = self._loaded, None
        made_up = functools.partial(self._inputs.made_up, contract)
        blank = self._inputs.batch(made_up("Wait"))
        with tokens.any_answer(self._loaded.config):
            self._loaded.set_chunk_size(blank, contract)
            self._effects = checks.instruction_effects(
                self._loaded, blank, lambda: model_with(load_processors(config, statistics))
            )
            if self._latency:
                self._loaded.use_latency(self._latency, blank, contract)
            self._adopt(checks.measure_traits(self, self._loaded, made_up))
        self._shared, self._slots = self._loaded.fork(), {}
        record = {
            "type": config.type,
            "device": self.device,
            "weights": {"sha256": hash_files(loading.weight_files(weights, config))},
            "config": {"sha256": hash_files([config_folder / "config.json"]), **self.overrides},
            "normalizer": processors.record,
            "cameras": self._inputs.cameras,
            "objects": self.objects,
            "zero_state": self.zero_state,
            "n_action_steps": self._loaded.own_chunk_size,
            "asked_every_step": self._loaded.every_step,
            "new_instruction": self._effects,
        }
        if self.checkpoint_suite:  # For a client of `galahad serve`, which chooses the suite.
            record["checkpoint_suite"] = self.checkpoint_suite
        enforce(self.require, record)
        log = self._log(record, processors.origin, config, contract.image_size)
        loaded = self._loaded
        return Serving(record, loaded.own_chunk_size, log, self._caveats(), loaded.chunk_limits)

    def reset(self, seed: int) -> None:
        self._seed = seed
        self._awaited: str | None = None  # The queue mode of a swap that no inference has followed.
        self._loaded.reset()

    def act(self, observation: Observation) -> np.ndarray | Finish:
        from galahad.policies.lerobot.tokens import is_undecodable, uncut

        try:
            with uncut(observation.instruction), self._query(observation) as query:
                return self._loaded.actions(query.batch, query.seed)
        except Exception as error:
            if is_undecodable(error):
                return Finish(None, UNUSABLE_OUTPUT)
            raise

    def act_batch(self, observations: Sequence[Observation]) -> list[np.ndarray | Finish]:
        """Each observation is answered with the state of `for_slot(observation.slot)`."""
        from galahad.policies.lerobot.batching import actions_together

        players = [(self.for_slot(each.slot), each) for each in observations]
        if self._why_unbatched or len(players) == 1:
            return [player.act(observation) for player, observation in players]
        with ExitStack() as stack:
            queries = [stack.enter_context(player._query(seen)) for player, seen in players]
            return actions_together(self._shared, queries)

    def for_slot(self, slot: int) -> "LeRobotPolicy":
        if slot not in self._slots:
            self._slots[slot] = self.fork()
        return self._slots[slot]

    def notify(self, event: Event) -> None:
        # A placebo is treated as a swap, so that the arms differ in the words alone.
        self._awaited = "drain" if isinstance(event, Swap) and not event.flush else "flush"
        if self._awaited == "flush":
            self._loaded.flush()

    def queued_actions(self) -> int:
        return self._loaded.queued()

    def fork(self) -> "LeRobotPolicy":
        """A policy with its own queues that shares these weights."""
        twin = copy.copy(self)
        twin._loaded, twin._slots = self._loaded.fork(), {}
        return twin

    @contextmanager
    def _query(self, observation: Observation) -> Iterator["ModelInput"]:
        """What to ask the model, with what a swap needs before and after the asking."""
        from galahad.policies.lerobot.batching import ModelInput
        from galahad.policies.lerobot.rtc import DELAY, PREFIX

        queued = self._loaded.queued()
        if self._awaited and not queued:
            if self._effects[self._awaited] == "reset":
                self._loaded.reset()
            self._awaited = None
        # Seeded by the step, so that arms of a cell draw the same noise whatever came before.
        seed = derive_seed(self._seed, observation.step)
        batch = self._inputs.batch(observation)
        if self._loaded.rtc:
            batch |= {DELAY: observation.delay, PREFIX: observation.actions_left}
        yield ModelInput(self._loaded, batch, seed)
        if self._awaited and self._loaded.queued() != queued - 1:  # As LongWAM does.
            raise InputError(
                "This policy replaces its queued actions by itself after a switch, so it can't "
                "drain them. Use swap.queue=flush."
            )

    def _adopt(self, found: "MeasuredTraits") -> None:
        keeps_prompt = "reset" in self._effects.values()
        self._why_unbatched = "it keeps its sentence" if keeps_prompt else found.why_unbatched
        learned = {
            "reproducible": found.reproducible,
            "has_memory": found.has_memory or keeps_prompt,
            "stateless": not (found.has_memory or keeps_prompt),
        }
        self.traits = self.traits.model_copy(update=learned)

    def _caveats(self) -> tuple[str, ...]:
        queues = [queue for queue, effect in self._effects.items() if effect == "reset"]
        if not queues:
            return ()
        return (
            "In a test, a new sentence did not reach this policy's model mid-episode, was lost in "
            "noise that no seed controls, or made the model fail. So with "
            f"swap.queue={' or '.join(queues)} the policy is reset at a switch or placebo, and "
            "forgets all that it has seen in the episode.",
        )

    def _import_plugins(self) -> None:
        from lerobot.utils.import_utils import register_third_party_plugins

        register_third_party_plugins()
        for name in self.plugins:
            try:
                importlib.import_module(name)
            except Exception as error:  # A user's module may fail in any way as it is imported.
                raise InputError(
                    f"{name} in policy.plugins can't be imported: {describe(error)}"
                ) from error

    def _connect_inputs(self, config: Any, processors: "Processors") -> None:
        from galahad.policies.lerobot.inputs import InputMap, check_vectors, match_cameras
        from galahad.policies.lerobot.processors import check_coverage

        renames = processors.renames
        given = {str(camera): names for camera, names in self.cameras.items()}
        cameras = match_cameras(config, renames, given, self.unused_cameras)
        self._inputs = InputMap(cameras, self.objects, self.zero_state)
        check_vectors(config, renames, self._inputs)
        fed = [renames.get(name, name) for name in self._inputs.names()]
        check_coverage(config, processors, [name for name in fed if name in config.input_features])

    def _log(self, record: dict[str, Any], origin: str, config: Any, size: int) -> tuple[str, ...]:
        normalizer = record["normalizer"]
        cameras = ", ".join(f"{camera} -> {name}" for camera, name in record["cameras"].items())
        lines = [
            f"policy=lerobot ({self.path}): {config.type} on {self.device}, "
            f"sha256={record['weights']['sha256']:.12}, zero_state={str(self.zero_state).lower()}",
            f"{origin}: {normalizer['tensors']} tensors, sha256={normalizer['sha256'] or '-':.12}, "
            f"maxdiff={normalizer['maxdiff']:.3e}",
            f"cameras: {cameras or 'none'}",
        ]
        if self.published and not self.published.tried:
            lines.append(
                f"This option follows {self.published.source}, but has not been run with the real "
                "weights. Run swap=none first: its report compares your rate with the published."
            )
        if rtc := self._loaded.rtc:
            lines.append(
                f"real-time chunking: {rtc.config.mode}, "
                f"execution_horizon={rtc.config.execution_horizon}"
            )
        if self._why_unbatched:
            lines.append(
                "With executor.batch, one copy of this policy answers one episode at a time, "
                f"since {self._why_unbatched}."
            )
        shapes = {tuple(feature.shape[1:]) for feature in config.image_features.values()}
        if shapes and (size, size) not in shapes:
            height, width = min(shapes)
            lines.append(
                f"The checkpoint lists {height}x{width} images and gets {size}x{size}. "
                "If it doesn't resize them itself, set env.render_size."
            )
        return tuple(lines)
