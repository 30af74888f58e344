"""Play a diagnosis's trials, each under its own contract, on one worker and with one policy."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, cast

import numpy as np

from galahad.config.options import Closes, build
from galahad.config.settings import RunConfig
from galahad.diagnosis.changes import Change, possible_changes
from galahad.diagnosis.scenes import Scenes
from galahad.diagnosis.search import AS_GIVEN, Fix, values_of
from galahad.diagnosis.trial import (
    LONG,
    OUT_OF_QUERIES,
    STALLED,
    FirstInputs,
    Patience,
    ProgressMeter,
    TrialResult,
    TrialSpec,
)
from galahad.errors import GalahadError, InputError
from galahad.experiment.probe import Probe
from galahad.experiment.suites import suites_of
from galahad.policies.base import ACTION_SIZE, Finish, Policy
from galahad.policies.process_state import eval_mode
from galahad.policies.serving import state_as_sent
from galahad.records.schema import PolicyTraits
from galahad.records.words import stall_words
from galahad.run import calls
from galahad.run.calls import is_unusable
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.provenance import mujoco_caveats
from galahad.run.remote import RemoteRollout, RolloutServer
from galahad.run.rollout import Rollout, RolloutParts
from galahad.run.world_cache import WorldCache, worlds_kept
from galahad.scoring.stages import stages_seen
from galahad.sim import transforms
from galahad.sim.contract import Contract
from galahad.sim.observation import LiveObservation
from galahad.sim.world import CAMERAS, RobotState, start_episode
from galahad.workers.base import Caller, WorkerLost


class WorkerTrialRunner:
    """The `TrialRunner` of a real diagnosis.

    `worker` hosts a `TrialWorker`, which also holds the policy unless that is `in_memory`. A search
    doesn't set the policy up anew for each change, since a large one takes minutes.
    """

    def __init__(self, scenes: Scenes, worker: Caller, in_memory: object = None) -> None:
        self._scenes, self._worker, self._in_memory = scenes, worker, in_memory
        self._policy: Policy | None = None
        self.scenes = len(scenes)
        self.facts = self._load(AS_GIVEN)
        self.contract(AS_GIVEN)

    def contract(self, fix: Fix) -> Contract:
        contract: Contract = build(self._scenes.changed(values_of(fix)).env, "env")
        return contract.for_policy(self.facts.serving.chunk_size)

    def possible_changes(self, fix: Fix, trial: TrialResult) -> list[Change]:
        return list(possible_changes(self.contract(fix), self.facts.traits, trial))

    def allows(self, fix: Fix) -> bool:
        try:
            self.contract(fix)
        except InputError:
            return False
        return True

    def reload(self, fix: Fix) -> str | None:
        try:
            self._load(fix)
        except GalahadError as refusal:
            if not fix or isinstance(refusal, WorkerLost):
                raise
            return str(refusal)
        return None

    def play(self, fix: Fix, scene: int, patience: Patience, most_queries: int) -> TrialResult:
        spec = self._spec(fix, scene, patience, most_queries)
        trial: TrialResult
        if self._policy is None:
            trial = self._worker("play", spec, self.facts.traits)
        else:
            trial = RemoteRollout(self._worker, spec, self.facts.traits).run(self._policy)
        return trial

    def look(self, fix: Fix, scene: int) -> FirstInputs:
        sight: FirstInputs = self._worker("look", self._spec(fix, scene, LONG, 0), self.facts)
        return sight

    def _spec(self, fix: Fix, scene: int, patience: Patience, most_queries: int) -> TrialSpec:
        episode = self._scenes.episode(values_of(fix), scene)
        return TrialSpec(self.contract(fix), episode, patience, most_queries)

    def _load(self, fix: Fix) -> PolicyFacts:
        config = self._scenes.changed(values_of(fix))
        if self._in_memory is None:
            facts: PolicyFacts = self._worker("load", config)
            return facts
        self._policy, serving = prepare_policy(config, build(config.env, "env"), self._in_memory)
        return PolicyFacts.of(self._policy, serving)


class TrialWorker(RolloutServer):
    """What the worker hosts: the simulators and, after `load`, the policy."""

    def __init__(self, config: RunConfig) -> None:
        super().__init__()
        mujoco_caveats(config.allow_other_mujoco)
        self._thresholds, self._suites = config.thresholds, suites_of(config)
        self._worlds = WorldCache(build(config.sim, "sim"), worlds_kept(config))
        self._policy: Policy | None = None
        self._held = ExitStack()

    def load(self, config: RunConfig) -> PolicyFacts:
        """Build the policy as a run of `config` would, in place of the last one."""
        self.close()
        self._policy, serving = prepare_policy(config, build(config.env, "env"))
        self._held.enter_context(eval_mode(self._policy))
        return PolicyFacts.of(self._policy, serving)

    def play(self, spec: TrialSpec, traits: PolicyTraits) -> TrialResult:
        assert self._policy is not None
        return calls.answer_all(self.rollout(spec, traits), self._policy)

    def rollout(self, *job: Any) -> calls.Asking[TrialResult]:
        """Play one trial. `job` is the arguments of `play`."""
        spec, traits = job
        inputs, meter = _InputLog(spec.contract), ProgressMeter()
        parts = RolloutParts(traits, cast(Contract, inputs), self._thresholds, verifier=meter)
        rollout = _EarlyStoppingRollout(parts, spec, meter)
        with self._worlds.lend(
            self._suites[spec.episode.suite].load(spec.episode.task)
        ) as open_world:
            record = yield from rollout.play(open_world)
        meta, trace = record.meta, record.trace
        is_whole = trace is not None and meta.status == "ok"
        chunks = [each[: spec.contract.chunk_size] for each in rollout.replies]
        stages = stages_seen(meta, trace, self._thresholds) if trace and is_whole else None
        return TrialResult(
            stage=stages[-1] if stages else None,
            stall=stall_words(stages[-1], meta.old_goal) if stages else None,
            error=meta.error,
            is_fatal=rollout.fatal is not None,
            ending=meta.end_reason,
            curve=meter.curve or [0.0],
            queries=rollout.queries,
            instruction=meta.instruction_A,
            inputs_read=frozenset(inputs.read),
            actions=trace.actions if trace else np.empty((0, ACTION_SIZE)),
            own_actions=_stacked([each for each in chunks if not is_unusable(each)]),
            longest_reply=max(map(len, rollout.replies), default=0),
        )

    def look(self, spec: TrialSpec, facts: PolicyFacts) -> FirstInputs:
        """What the policy gets at the first step. It plays nothing, and asks the policy nothing."""
        contract = spec.contract
        with self._worlds.lend(
            self._suites[spec.episode.suite].load(spec.episode.task)
        ) as open_world:
            start_episode(world := open_world(), spec.episode)
            frames = {camera: world.render(camera, contract.render_size) for camera in CAMERAS}
            seen = LiveObservation(
                "", 0, 1, 1, world, world.snapshot(), contract, False, Probe().alter_image
            )
            return FirstInputs(
                {name: contract.view(name, lambda each, _: frames[each]) for name in CAMERAS},
                {name: transforms.flip(frames[name], "rotate_180") for name in CAMERAS},
                state_as_sent(self._policy, facts.serving.record, seen),
            )

    def close(self) -> None:
        self._held.close()
        policy, self._policy = self._policy, None
        if isinstance(policy, Closes):
            policy.close()


class _EarlyStoppingRollout(Rollout):
    """Ends once progress has stalled or the trial's queries are spent, and keeps the replies."""

    def __init__(self, parts: RolloutParts, spec: TrialSpec, meter: ProgressMeter) -> None:
        super().__init__(parts, spec.episode)
        self._spec, self._meter = spec, meter
        self.replies: list[np.ndarray] = []
        self.queries = 0

    def query(self, observation: LiveObservation) -> calls.Asking[calls.Answer]:
        curve = self._meter.curve
        if curve and self._spec.patience.has_run_out(curve, len(curve) - 1):
            return calls.Answer(Finish(None, STALLED))
        if self.queries >= self._spec.most_queries:
            return calls.Answer(Finish(None, OUT_OF_QUERIES))
        self.queries += 1
        answer = yield from super().query(observation)
        if isinstance(answer.choice, np.ndarray):
            self.replies.append(answer.choice)
        return answer


class _InputLog:
    """Wraps a contract, and notes which cameras, and whether the state, are read through it."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self.read: set[str] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._contract, name)

    def view(self, name: str, render: Callable[[str, int], np.ndarray]) -> np.ndarray:
        self.read.add(name)
        return self._contract.view(name, render)

    def state(self, robot: RobotState) -> np.ndarray:
        self.read.add("state")
        return self._contract.state(robot)


def _stacked(chunks: list[np.ndarray]) -> np.ndarray:
    """A reply of another width than the first has ended the episode in an error."""
    alike = [each for each in chunks if each.shape[1] == chunks[0].shape[1]]
    return np.concatenate(alike) if alike else np.empty((0, ACTION_SIZE))
