"""Start a run's workers and its policy: in each worker, or once in a `PolicyHost` here."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from galahad import terminal
from galahad.config.options import Closes, build, target_of
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError, describe
from galahad.policies.base import HasSlots, Policy, Serving
from galahad.policies.process_state import eval_mode
from galahad.policies.slots import refuse_missed_resets, slot_of, why_unslotted
from galahad.policies.wrapping import as_played
from galahad.records.schema import Episode, PolicyTraits
from galahad.run.groups import GroupJob, GroupResult
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.policy_host import PolicyHost
from galahad.run.preflight import MOST_TRIED, check_queue, needed_methods, try_batches
from galahad.run.provenance import outside_hashes
from galahad.run.timing import HostStats
from galahad.run.worker import Readiness, RolloutWorker
from galahad.workers.base import WorkerLost
from galahad.workers.pool import Pool, WorkerHandle

_NOT_LOADED_YET = PolicyFacts(PolicyTraits(), Serving(chunk_size=1), None, reads_depth=False)
"""For workers that start early. A contract may leave the chunk size to the policy."""


class WorkerSet:
    """A pool of `RolloutWorker`s. If `warm`, they outlive a run, with their simulators."""

    def __init__(self, warm: bool = False) -> None:
        self.warm = warm
        self._pool: Pool | None = None
        self._started_for: object = None

    def assign(self, config: RunConfig, hosted: PolicyFacts | None, log_dir: Path) -> Pool:
        """The pool, set up for `config`. Its workers are replaced only if they can't serve it."""
        make_worker = partial(RolloutWorker, config, hosted)
        # Another model gets new workers: importing triton once GL is up is a segfault.
        models = (None if hosted else config.policy, config.verifier)
        needs = (config.executor, config.sim, config.task.module, models, Path.cwd())
        if self._pool is not None and needs == self._started_for:
            self._pool.reassign(make_worker, log_dir, "assign", config, hosted)
        else:
            self.close()
            self._pool = Pool(build(config.executor, "executor"), make_worker, log_dir, self.warm)
            self._started_for = needs
        return self._pool

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool is not None:
            pool.close()


@dataclass
class Deployment:
    """Workers and a policy that are ready for episodes. Without a `host`, each has its own copy."""

    workers: WorkerSet
    pool: Pool
    readiness: Readiness
    host: PolicyHost | None = None

    @property
    def concurrency(self) -> int:
        """How many groups to `play` at once."""
        return (self.host and self.host.concurrency) or self.pool.workers

    @property
    def stats(self) -> HostStats | None:
        return self.host.meter.stats if self.host else None

    def play(self, worker: WorkerHandle, job: GroupJob) -> GroupResult:
        """Call it on one of the pool's threads. Raises WorkerLost."""
        result: GroupResult = self.host.play(worker, job) if self.host else worker("run", job)
        return result

    @contextmanager
    def stopped_on_error(self) -> Iterator[None]:
        """An exception ends the episodes under way, and so the workers, even warm ones."""
        try:
            yield
        except BaseException:
            if self.host is not None:
                self.host.close()
            self.workers.close()
            raise


@contextmanager
def deploy(
    config: RunConfig,
    in_memory: object,
    workers: WorkerSet,
    log_dir: Path,
    plan: Sequence[Episode] = (),
) -> Iterator[Deployment]:
    """Start the workers and the policy, and try the policy on the first observations of `plan`.

    A policy is hosted here if it is the object `in_memory`, or if it plays batches.
    """
    with ExitStack() as stack:
        # An exception may leave a worker in the middle of a call, so it ends warm ones too.
        stack.push(lambda kind, *_: workers.close() if kind or not workers.warm else None)
        with terminal.stderr.status("Starting a worker and the policy"):
            size = _batch_size(config, in_memory)
            if in_memory is None and size == 1:
                deployment = _in_workers(config, workers, log_dir, plan)
            else:
                if size > 1:  # The workers start while the policy loads.
                    workers.assign(config, _NOT_LOADED_YET, log_dir).wake("readiness", len(plan))
                policy, facts = stack.enter_context(_loaded_here(config, in_memory))
                deployment = _hosted(config, policy, facts, size, workers, log_dir, plan)
        yield deployment


def _in_workers(
    config: RunConfig, workers: WorkerSet, log_dir: Path, plan: Sequence[Episode]
) -> Deployment:
    pool = workers.assign(config, None, log_dir)
    readiness = pool.call("readiness")
    with suppress(WorkerLost):  # An episode will meet the same crash, and record it.
        pool.call("check_queue", needed_methods(config, plan), list(plan[:MOST_TRIED]))
    return Deployment(workers, pool, readiness)


def _hosted(
    config: RunConfig,
    policy: Policy,
    facts: PolicyFacts,
    size: int,
    workers: WorkerSet,
    log_dir: Path,
    plan: Sequence[Episode],
) -> Deployment:
    slots = _slots_of(policy, size)
    pool = workers.assign(config, facts, log_dir)
    readiness, needed = pool.call("readiness"), needed_methods(config, plan)
    if size == 1:
        with suppress(WorkerLost):  # An episode will meet the same crash, and record it.
            check_queue(policy, needed, pool.handle(0), plan, readiness.setup)
        return Deployment(workers, pool, readiness, PolicyHost(policy, slots))
    player = slots[0] if isinstance(policy, HasSlots) else policy
    check_queue(player, needed, pool.handle(0), plan, readiness.setup)
    caveat, cameras = try_batches(policy, slots, pool, plan, readiness.setup)
    if caveat is not None:
        if config.counterfactual and facts.traits.has_memory:
            raise InputError(
                f"{caveat} A counterfactual's episodes could then share no prefix. Use "
                "executor.batch=1, or sweep swap=at_step,hold,placebo."
            )
        pool = workers.assign(config, _unreproducible(facts, caveat), log_dir)
    host = PolicyHost(policy, slots, cameras, config.executor.get("min_batch"))
    return Deployment(workers, pool, pool.call("readiness"), host)


def _batch_size(config: RunConfig, in_memory: object) -> int:
    """`executor.batch`, or 1 with a note if the policy can't play batches."""
    size: int = config.executor.get("batch", 1)
    if size == 1:
        return 1
    policy = target_of(config.policy, "policy") if in_memory is None else as_played(in_memory)
    if (reason := why_unbatched(config, policy)) is not None:
        terminal.stdout.print(
            f"Note: executor.batch={size} has no effect, since the policy {reason}."
        )
        return 1
    if in_memory is None and any(map(config.executor.get, ("gpus", "gpus_per_worker"))):
        terminal.stdout.print(
            "Note: With executor.batch, the workers' GPUs only draw, and the one copy of the "
            "policy is in this process. For a copy on each GPU, use executor=ray executor.models=N."
        )
    return size


def why_unbatched(config: RunConfig, policy: object) -> str | None:
    """Why this run can't play batches, if so. `policy` is an object or its class."""
    if (reason := why_unslotted(policy)) is None and config.choices["verifier"] != "none":
        return "is watched by a live verifier, which follows one episode"
    return reason


def _slots_of(policy: Policy, size: int) -> list[Policy]:
    if size == 1:
        return [policy]
    refuse_missed_resets(policy)
    try:
        return [slot_of(policy, slot) for slot in range(size)]
    except Exception as error:
        raise InputError(f"The policy has no {size} slots. {describe(error)}") from error


@contextmanager
def _loaded_here(config: RunConfig, in_memory: object) -> Iterator[tuple[Policy, PolicyFacts]]:
    """The prepared policy, in eval mode. It is closed afterwards, unless it is the user's."""
    with ExitStack() as stack:
        policy, facts = _prepare_here(config, in_memory)
        if in_memory is None and isinstance(policy, Closes):
            stack.callback(policy.close)
        stack.enter_context(eval_mode(policy))
        yield policy, facts


def _prepare_here(config: RunConfig, in_memory: object) -> tuple[Policy, PolicyFacts]:
    if in_memory is not None:
        policy, serving = prepare_policy(config, build(config.env, "env"), in_memory)
        return policy, PolicyFacts.of(policy, serving)
    gc.collect()  # An earlier run's model may still hold the GPU.
    try:
        policy, serving = prepare_policy(config, build(config.env, "env"))
    except GalahadError:
        raise
    except Exception as error:  # As in a worker, a user's class may fail in any way.
        raise InputError(f"The policy can't be built: {describe(error)}") from error
    hashes = dict(outside_hashes(config.policy, "policy"))
    return policy, replace(PolicyFacts.of(policy, serving), hashes=hashes)


def _unreproducible(facts: PolicyFacts, caveat: str) -> PolicyFacts:
    serving = replace(facts.serving, caveats=(*facts.serving.caveats, caveat))
    traits = facts.traits.model_copy(update={"reproducible": False})
    return replace(facts, serving=serving, traits=traits)
