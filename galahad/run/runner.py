"""What a worker hosts: simulators, the rollout, and the policy unless the caller keeps that."""

import dataclasses
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from galahad.config.credentials import redact
from galahad.config.options import Closes, build
from galahad.config.settings import RunConfig
from galahad.errors import FatalError, InputError, Postponed
from galahad.experiment.probe import Occlusion
from galahad.experiment.suites import checked_tasks, revisions_of, suite_of, task_caveats
from galahad.gpus import gl_backend
from galahad.policies.base import Policy
from galahad.policies.process_state import eval_mode
from galahad.policies.serving import MIXES_EPISODES, SharesMemory
from galahad.records.episode import EpisodeRecord, error_record
from galahad.records.schema import Episode, PolicyTraits, Setup
from galahad.records.weights import IN_MEMORY
from galahad.run import provenance
from galahad.run.calls import Asking, Call, answer_all
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.prefix import Prefix, Savings, SharedGroup
from galahad.run.rehearsal import check_queue
from galahad.run.relay import Ended, Relay
from galahad.run.rollout import Rollout, RolloutParts
from galahad.run.scouting import scout
from galahad.run.verifier import MayVary
from galahad.run.world_cache import WorldCache
from galahad.sim.contract import Contract
from galahad.sim.observation import Observation
from galahad.sim.stopwatch import Part, take_seconds, timed
from galahad.sim.world import World


@dataclass(frozen=True)
class Readiness:
    setup: Setup
    caveats: list[str]
    log: tuple[str, ...]


@dataclass(frozen=True)
class GroupResult:
    records: list[EpisodeRecord]
    fatal: str | None = None
    """Why the run should stop here."""
    seconds: dict[Part, float] = dataclasses.field(default_factory=dict)
    """What its worker has spent since its last result."""
    savings: Savings = dataclasses.field(default_factory=Savings)
    prefix: Prefix | None = None
    """The group's shared prefix, if it has grown."""
    doubt: str | None = None
    """Why the prefix got no answers, though the policy says that it is stateless."""
    postponed: bool = False
    """The records count as attempts and get no rows, so that a resume plays them again."""


class Runner:
    def __init__(
        self, config: RunConfig, elsewhere: PolicyFacts | None = None, worlds: int = 1
    ) -> None:
        """With `elsewhere` it builds no policy, and is driven by `begin`, `answer` and `read`."""
        self._held = ExitStack()
        self._set_up(config, elsewhere)
        self._worlds = WorldCache(build(config.sim, "sim"), worlds)
        self._relays: dict[int, Relay] = {}

    def assign(self, config: RunConfig, elsewhere: PolicyFacts | None) -> None:
        """Take on another run, with the simulators that are already built."""
        self._drop_relays()
        self.close()
        self._set_up(config, elsewhere)

    def readiness(self) -> Readiness:
        return self._readiness

    def check_queue(self, needed: list[str], plan: list[Episode]) -> None:
        """Try the worker's own policy, as the caller's process does one that lives there."""

        def call(method: str, *arguments: Any) -> Any:
            return getattr(self, method)(*arguments)

        assert self._policy is not None
        check_queue(self._policy, needed, call, plan, self._readiness.setup)
        self._drop_relays()

    @timed("physics")
    def run(self, group: list[Episode], setup: Setup) -> GroupResult:
        """Run one episode, or a counterfactual's arms. `setup` is what the manifest says."""
        assert self._policy is not None
        return answer_all(self._episodes(group, setup), self._policy)

    def begin(self, slot: int, group: list[Episode], setup: Setup) -> Call | Ended:
        """As `run`, but only as far as the first call on the policy. Each slot plays one group."""
        if slot in self._relays:
            self._relays[slot].close()
        self._relays[slot] = Relay(self._episodes(group, setup, slot))
        return self.answer(slot, None)

    @timed("physics")
    def answer(
        self, slot: int, answer: Any, cameras: Collection[str] | None = None
    ) -> Call | Ended:
        return self._relays[slot].answer(answer, cameras)

    def read(self, slot: int, reading: Callable[[Observation], Any]) -> Any:
        return self._relays[slot].read(reading)

    def close(self) -> None:
        self._held.close()
        party: Any
        for party in (self._policy, self._parts.verifier):
            if isinstance(party, Closes):
                party.close()

    def _drop_relays(self) -> None:
        while self._relays:
            self._relays.popitem()[1].close()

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
        self._suite, overridden = suite_of(config), set(config.env_overridden)
        tasks = checked_tasks(self._suite, config)
        caveats += task_caveats(self._suite, tasks)
        sentence_files = provenance.sentence_files(config, probe)
        setup = Setup(
            versions=provenance.versions(config) | facts.hashes | sentence_files,
            gl_backend=gl_backend(),
            contract=contract.record(
                self._suite.name, serving.chunk_size, overridden, bool(config.task.folder)
            ),
            traits=traits,
            serving=serving.record,
            task_files=provenance.task_files(tasks),
            revisions=revisions_of(config, self._suite).record(),
        )
        self._readiness = Readiness(setup, [*caveats, *serving.caveats], serving.log)
        if policy is not None:
            self._held.enter_context(eval_mode(policy))

    def _new_parts(self) -> RolloutParts:
        """For one episode, since a user's schedule or probe may keep state."""
        return self._parts.renewed(self._config)

    def _episodes(self, group: list[Episode], setup: Setup, slot: int = 0) -> Asking[GroupResult]:
        own = self._readiness.setup
        if changes := list(provenance.differences(setup.environment(), own.environment())):
            raise FatalError(f"A worker differs from the run's manifest: {'; '.join(changes)}")
        with self._worlds.lend(self._suite.load(group[0].task)) as open_world:
            if not isinstance(group, SharedGroup):
                result = yield from _play(self._new_parts, group, None, slot, open_world)
            elif group.scouts:
                result = yield from _scout(
                    self._new_parts, group[0], group.prefix, slot, open_world
                )
            else:
                result = yield from _play(self._new_parts, group, group.prefix, slot, open_world)
        return dataclasses.replace(result, seconds=take_seconds())


def _play(
    new_parts: Callable[[], RolloutParts],
    group: list[Episode],
    prefix: Prefix | None,
    slot: int,
    open_world: Callable[[], World],
) -> Asking[GroupResult]:
    records: list[EpisodeRecord] = []
    fatal, savings = None, Savings()
    known_steps = len(prefix.actions) if prefix else 0
    for episode in group:
        parts = new_parts()
        parent = records[0] if episode.parent_id else None
        if parent is not None and parent.meta.status == "error":
            cause = f"Its hold episode ended in an error: {parent.meta.error}"
            records.append(error_record(episode, parts.traits, cause))
            continue
        rollout = Rollout(parts, episode, parent, slot, prefix)
        records.append((yield from rollout.play(open_world)))
        if isinstance(rollout.fatal, Postponed):
            return GroupResult(records, _cause_of(rollout.fatal), postponed=True)
        fatal, savings = fatal or rollout.fatal, savings + rollout.savings
    grown = prefix if prefix and len(prefix.actions) > known_steps else None
    return GroupResult(records, _cause_of(fatal), savings=savings, prefix=grown)


def _scout(
    new_parts: Callable[[], RolloutParts],
    episode: Episode,
    prefix: Prefix,
    slot: int,
    open_world: Callable[[], World],
) -> Asking[GroupResult]:
    found = yield from scout(new_parts, episode, prefix, slot, open_world)
    fatal = _cause_of(found.fatal)
    return GroupResult([], fatal, savings=found.savings, prefix=prefix, doubt=found.doubt)


def _cause_of(fatal: FatalError | None) -> str | None:
    return redact(str(fatal)) if fatal else None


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
