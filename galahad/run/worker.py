"""What a run's worker process holds: simulators, and the policy unless the caller hosts that."""

import dataclasses
import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from galahad.config.options import Closes, build
from galahad.config.settings import RunConfig
from galahad.errors import FatalError, InputError
from galahad.experiment.probe import Occlusion
from galahad.experiment.suites import check_tasks, revisions_of, selected_tasks, task_caveats
from galahad.gpus import gl_backend, hardware
from galahad.policies.base import Policy
from galahad.policies.process_state import eval_mode, seed_generators
from galahad.policies.serving import MIXES_EPISODES, SharesMemory
from galahad.records.schema import Episode, PolicyTraits, Setup
from galahad.records.weights import IN_MEMORY
from galahad.run import provenance
from galahad.run.calls import Asking, answer_all
from galahad.run.groups import GroupJob, GroupResult, play_group
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.prefill import prefill
from galahad.run.preflight import check_queue
from galahad.run.refusals import refusals
from galahad.run.remote import RolloutServer
from galahad.run.rollout import RolloutParts
from galahad.run.verifier import MayVary
from galahad.run.world_cache import WorldCache, worlds_kept
from galahad.sim.contract import Contract
from galahad.sim.simulators import LiberoSimulator
from galahad.sim.stopwatch import take_seconds, timed


@dataclass(frozen=True)
class Readiness:
    """What a worker has found once it is set up."""

    setup: Setup
    """For the manifest."""
    caveats: list[str]
    log: tuple[str, ...]
    """The policy's lines for the terminal."""
    hardware: dict[str, str]
    refusals: tuple[str, ...]
    """Why no new run may begin so."""


class RolloutWorker(RolloutServer):
    """Plays the groups of one config, and keeps the simulators that it builds.

    It builds the policy itself, and is called with `run`. Given the facts of a policy that is
    `hosted` by the caller, it builds none, and is driven by a `RemoteRollout`.
    """

    def __init__(self, config: RunConfig, hosted: PolicyFacts | None = None) -> None:
        super().__init__()
        self._held = ExitStack()
        self._policy: Policy | None = None
        simulator = build(config.sim, "sim")
        ask = hardware if isinstance(simulator, LiberoSimulator) else dict
        self._hardware = ThreadPoolExecutor(1).submit(ask)  # While the policy loads.
        self._set_up(config, hosted)
        self._worlds = WorldCache(simulator, worlds_kept(config))

    def assign(self, config: RunConfig, hosted: PolicyFacts | None) -> None:
        """Take on another run, with the simulators that are already built."""
        self.abandon_rollouts()
        self.close()
        if self._policy is not None:  # Two copies of a model may not fit its GPU.
            self._policy = None
            gc.collect()
        self._set_up(config, hosted)

    def readiness(self) -> Readiness:
        return self._readiness

    def check_queue(self, needed: list[str], plan: list[Episode]) -> None:
        """Try the worker's own policy, as the caller's process does one that it hosts."""

        def call(method: str, *arguments: Any) -> Any:
            return getattr(self, method)(*arguments)

        assert self._policy is not None
        check_queue(self._policy, needed, call, plan, self._readiness.setup)
        self.abandon_rollouts()

    @timed("physics")
    def run(self, job: GroupJob) -> GroupResult:
        """Play the job with the worker's own policy."""
        assert self._policy is not None
        return answer_all(self.rollout(job), self._policy)

    def rollout(self, job: GroupJob) -> Asking[GroupResult]:
        theirs, own = job.setup.environment(), self._readiness.setup.environment()
        if changes := list(provenance.differences(theirs, own)):
            raise FatalError(f"A worker differs from the run's manifest: {'; '.join(changes)}")
        play = prefill if job.prefill else play_group
        first = job.episodes[0]
        with self._worlds.lend(self._suites[first.suite].load(first.task)) as open_world:
            result = yield from play(job, self._new_parts, open_world)
        return dataclasses.replace(result, seconds=take_seconds())

    def close(self) -> None:
        self._held.close()
        party: Any
        for party in (self._policy, self._parts.verifier):
            if isinstance(party, Closes):
                party.close()

    def _new_parts(self, episode: Episode) -> RolloutParts:
        seed_generators(episode.policy_seed)  # A probe or a schedule may draw as it is built.
        return self._parts.renewed(self._config)

    def _set_up(self, config: RunConfig, facts: PolicyFacts | None) -> None:
        if facts is not None:  # So that the policy's module isn't imported here as well.
            config = config.model_copy(update={"policy": {"_target_": IN_MEMORY}})
        caveats = provenance.mujoco_caveats(config.allow_other_mujoco)
        contract: Contract = build(config.env, "env")
        # The policy and the verifier load first: importing triton once GL is up is a segfault.
        policy = None
        if facts is None:
            policy, serving = prepare_policy(config, contract)
            facts = PolicyFacts.of(policy, serving)
            _refuse_shared_memory(policy, config.executor.get("workers", 1))
        verifier, traits, serving = build(config.verifier, "verifier"), facts.traits, facts.serving
        if isinstance(verifier, MayVary) and not verifier.reproducible:
            traits = traits.model_copy(update={"reproducible": False})
        _refuse_unfit(config, traits, facts.max_seconds)
        self._parts = RolloutParts.of(config, traits, serving.chunk_size, verifier)
        probe = self._parts.probe
        self._config, self._policy = config, policy
        if caveat := probe.caveat(traits):
            caveats.append(caveat)
        elif isinstance(probe, Occlusion) and facts.reads_depth:
            raise InputError("probe=occ would not blind this policy, which also reads depth.")
        selected, overridden = selected_tasks(config), set(config.env_overridden)
        self._suites = {suite.name: suite for suite in selected}
        tasks = [task for own in selected.values() for task in own]
        check_tasks(tasks, config)
        caveats += [line for own in selected.values() for line in task_caveats(own)]
        sentence_files = provenance.sentence_files(config, probe)
        setup = Setup(
            versions=provenance.versions(config) | facts.hashes | sentence_files,
            gl_backend=gl_backend(),
            contract=contract.record_all(
                list(self._suites),
                serving.chunk_size,
                overridden,
                config.task.is_own,
                config.task.as_base,
            ),
            traits=traits,
            serving=serving.record,
            task_files=provenance.task_files(tasks),
            revisions=revisions_of(config, next(iter(selected))).record(),
        )
        caveats += serving.caveats
        refused = tuple(refusals(config, facts, probe))
        self._readiness = Readiness(setup, caveats, serving.log, self._hardware.result(), refused)
        if policy is not None:
            self._held.enter_context(eval_mode(policy))


def _refuse_shared_memory(policy: Policy, workers: int) -> None:
    if workers > 1 and isinstance(policy, SharesMemory) and policy.shares_memory():
        raise InputError(MIXES_EPISODES.format(key="executor.workers"))


def _refuse_unfit(config: RunConfig, traits: PolicyTraits, max_seconds: float | None) -> None:
    timeout = config.executor.get("timeout")
    # Else the slow episodes, which are mostly failures, would be tried again or left out.
    if isinstance(max_seconds, int | float) and timeout is not None and max_seconds >= timeout:
        raise InputError(
            f"An episode would count as hung at executor.timeout={timeout:g}, before it has used "
            f"policy.max_seconds={max_seconds:g}. Add executor.timeout={max_seconds + 300:.0f}."
        )
    if config.counterfactual and traits.has_memory and not traits.reproducible:
        raise InputError(
            f"policy={config.choices['policy']} has memory and can't be seeded, so the episodes "
            "of a counterfactual could not share a prefix. Sweep swap=at_step,hold,placebo."
        )
