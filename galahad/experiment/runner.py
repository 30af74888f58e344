"""What a worker hosts: a policy, and the simulator of the task that it last ran."""

from dataclasses import dataclass
from typing import Any

from galahad.config.credentials import redact
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import FatalError, InputError
from galahad.experiment import provenance
from galahad.experiment.probe import Occlusion
from galahad.experiment.rollout import Rig, Rollout
from galahad.policies.adapting import as_policy
from galahad.policies.base import Closes, Policy, Prepares, Serving, traits_of
from galahad.policies.normalizers import NoNormalizer
from galahad.records.episode import EpisodeRecord, error_record
from galahad.records.schema import Episode, Setup
from galahad.sim.contract import Contract
from galahad.sim.world import Simulator, World
from galahad.tasks.catalog import load_task, select_tasks
from galahad.tasks.libero_import import gl_backend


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


def prepare_policy(config: RunConfig, contract: Contract) -> tuple[Policy, Serving]:
    """Build the policy, and let it load, connect and check."""
    name = config.choices["policy"]
    policy = as_policy(build(config.policy, "policy"))
    normalizer = build(config.normalizer, "normalizer")
    if not isinstance(normalizer, NoNormalizer) and not traits_of(policy).takes_normalizer:
        raise InputError(
            f"policy={name} would ignore normalizer={config.choices['normalizer']}. "
            "Use normalizer=none."
        )
    serving = policy.prepare(contract, normalizer) if isinstance(policy, Prepares) else Serving()
    return policy, serving


def _check_time_budget(policy: Policy, config: RunConfig) -> None:
    """Else the slow episodes, which are mostly failures, would be tried again or left out."""
    budget, timeout = getattr(policy, "max_seconds", None), config.executor.get("timeout")
    if isinstance(budget, int | float) and timeout is not None and budget >= timeout:
        raise InputError(
            f"An episode would count as hung at executor.timeout={timeout:g}, before it has used "
            f"policy.max_seconds={budget:g}. Add executor.timeout={budget + 300:.0f}."
        )


class Runner:
    def __init__(self, config: RunConfig) -> None:
        caveats = provenance.mujoco_caveats(config.allow_other_mujoco)
        contract: Contract = build(config.env, "env")
        # The policy and the verifier load first: importing triton once GL is up is a segfault.
        policy, serving = prepare_policy(config, contract)
        _check_time_budget(policy, config)
        verifier, traits = build(config.verifier, "verifier"), traits_of(policy)
        if not getattr(verifier, "reproducible", True):
            traits = traits.model_copy(update={"reproducible": False})
        self._rig = Rig(
            policy,
            traits,
            contract.for_policy(serving.chunk_size),
            build(config.swap.schedule, "swap"),
            verifier,
            build(config.probe, "probe"),
            config.thresholds,
        )
        self._simulator: Simulator = build(config.sim, "sim")
        self._world: World | None = None

        if config.counterfactual and traits.has_memory and not traits.reproducible:
            raise InputError(
                f"policy={config.choices['policy']} has memory and can't be seeded, so the arms "
                "of a counterfactual could not share a prefix. Sweep swap=at_step,hold,placebo."
            )
        if caveat := self._rig.probe.caveat(traits):
            caveats.append(caveat)
        elif isinstance(self._rig.probe, Occlusion) and getattr(policy, "reads_depth", False):
            caveats.append("OCC does not blind this policy, which also reads depth.")
        suite, overridden = self._rig.probe.suite(config.task.suite), set(config.env_overridden)
        setup = Setup(
            versions=provenance.versions(config),
            gl_backend=gl_backend(),
            contract=contract.record(suite, serving.chunk_size, overridden),
            traits=traits,
            serving=serving.record,
            task_files=provenance.task_files(select_tasks(suite, config.task.names)),
            revisions=build(config.revisions, "revisions").record(),
        )
        self._readiness = Readiness(setup, [*caveats, *serving.caveats], serving.log)

    def readiness(self) -> Readiness:
        return self._readiness

    def run(self, group: list[Episode], setup: Setup) -> GroupResult:
        """Run one episode, or a counterfactual's arms. `setup` is what the manifest says."""
        own = self._readiness.setup
        if changes := list(provenance.differences(setup.environment(), own.environment())):
            raise FatalError(f"A worker differs from the run's manifest: {'; '.join(changes)}")
        records: list[EpisodeRecord] = []
        fatal = None
        for episode in group:
            parent = records[0] if episode.parent_id else None
            if parent is not None and parent.meta.status == "error":
                cause = f"Its hold episode ended in an error: {parent.meta.error}"
                records.append(error_record(episode, setup.traits, cause))
                continue
            rollout = Rollout(self._rig, episode, parent)
            records.append(rollout.run(lambda: self._world_of(group[0])))
            fatal = fatal or rollout.fatal
        return GroupResult(records, redact(str(fatal)) if fatal else None)

    def close(self) -> None:
        party: Any
        for party in (self._rig.policy, self._rig.verifier):
            if isinstance(party, Closes):
                party.close()

    def _world_of(self, episode: Episode) -> World:
        task = load_task(episode.suite, episode.task)
        if self._world is not None and self._world.task is not task:
            self._world.close()
            self._world = None
        if self._world is None:
            self._world = self._simulator.open(task)
        return self._world
