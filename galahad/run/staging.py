"""Put a run's policy and workers in place, with the policy in each worker or at a desk here."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from galahad import terminal
from galahad.config.options import Closes, build, target_of
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError, describe
from galahad.policies.adapting import ActsInBatches
from galahad.policies.base import HasSlots, Policy, Serving
from galahad.policies.process_state import eval_mode
from galahad.policies.slots import Gathering, refuse_missed_resets, slot_of, why_unslotted
from galahad.records.schema import Episode, PolicyTraits
from galahad.run.batching import BatchingDesk, ThreadedDesk
from galahad.run.crew import Crew
from galahad.run.desk import Desk, SerialDesk
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.provenance import outside_hashes
from galahad.run.rehearsal import MOST_TRIED, check_queue, needed_methods, rehearse
from galahad.run.runner import Readiness
from galahad.workers.base import WorkerLost
from galahad.workers.pool import Pool


@dataclass(frozen=True)
class Stage:
    pool: Pool
    readiness: Readiness
    desk: Desk | None


_UNKNOWN_YET = PolicyFacts(PolicyTraits(), Serving(), max_seconds=None, reads_depth=False)


@contextmanager
def staged(
    config: RunConfig, in_memory: object, crew: Crew, log_dir: Path, plan: Sequence[Episode] = ()
) -> Iterator[Stage]:
    """A policy's queue and batches are tried on the first observations of `plan`."""
    with ExitStack() as stack:
        with terminal.stderr.status("Starting a worker and the policy"):
            place = _batched if _is_batched(config, in_memory) else _unbatched
            stage = place(config, in_memory, crew, log_dir, plan, stack)
        yield stage


def _unbatched(
    config: RunConfig,
    in_memory: object,
    crew: Crew,
    log_dir: Path,
    plan: Sequence[Episode],
    stack: ExitStack,
) -> Stage:
    policy, facts = (None, None) if in_memory is None else _prepare_here(config, in_memory)
    stack.enter_context(eval_mode(policy))
    pool = stack.enter_context(crew.at_work(config, facts, log_dir))
    readiness, needed = pool.call("readiness"), needed_methods(config, plan)
    with suppress(WorkerLost):  # An episode will meet the same crash, and record it.
        if policy is None:
            pool.call("check_queue", needed, list(plan[:MOST_TRIED]))
        else:
            check_queue(policy, needed, pool.line(0), plan, readiness.setup)
    return Stage(pool, readiness, None if policy is None else SerialDesk(policy))


def _is_batched(config: RunConfig, in_memory: object) -> bool:
    if (size := config.executor.get("batch", 1)) == 1:
        return False
    policy = target_of(config.policy, "policy") if in_memory is None else in_memory
    if (reason := why_unbatched(config, policy)) is not None:
        terminal.stdout.print(
            f"Note: executor.batch={size} has no effect, since the policy {reason}."
        )
        return False
    if in_memory is None and any(map(config.executor.get, ("gpus", "gpus_per_worker"))):
        terminal.stdout.print(
            "Note: With executor.batch, the workers' GPUs only draw, and the one copy of the "
            "policy is in this process. For a copy on each GPU, use executor=ray executor.models=N."
        )
    return True


def why_unbatched(config: RunConfig, policy: object) -> str | None:
    """`policy` is an object or its class."""
    if (reason := why_unslotted(policy)) is None and config.choices["verifier"] != "none":
        return "is watched by a live verifier, which follows one episode"
    return reason


def _batched(
    config: RunConfig,
    in_memory: object,
    crew: Crew,
    log_dir: Path,
    plan: Sequence[Episode],
    stack: ExitStack,
) -> Stage:
    size: int = config.executor["batch"]
    pool = stack.enter_context(crew.at_work(config, _UNKNOWN_YET, log_dir))
    pool.wake("readiness", len(plan))  # The workers start while the policy loads.
    policy, facts = _prepare_here(config, in_memory)
    if in_memory is None and isinstance(policy, Closes):
        stack.callback(policy.close)
    stack.enter_context(eval_mode(policy))
    refuse_missed_resets(policy)
    slots = _slots_of(policy, size)
    crew.assign(config, facts, log_dir)
    setup, player = (
        pool.call("readiness").setup,
        slots[0] if isinstance(policy, HasSlots) else policy,
    )
    check_queue(player, needed_methods(config, plan), pool.line(0), plan, setup)
    caveat, cameras = rehearse(policy, slots, pool, plan, setup)
    if caveat is not None:
        if config.counterfactual and facts.traits.has_memory:
            raise InputError(
                f"{caveat} A counterfactual's episodes could then share no prefix. Use "
                "executor.batch=1, or sweep swap=at_step,hold,placebo."
            )
        crew.assign(config, _unreproducible(facts, caveat), log_dir)
    desk: Desk
    if isinstance(policy, ActsInBatches):
        gathering = Gathering(config.executor.get("min_batch") or size)
        desk = BatchingDesk(policy, slots, cameras, gathering)
    else:
        desk = ThreadedDesk(slots, cameras)
    return Stage(pool, pool.call("readiness"), desk)


def _slots_of(policy: Policy, size: int) -> list[Policy]:
    try:
        return [slot_of(policy, slot) for slot in range(size)]
    except Exception as error:
        raise InputError(f"The policy has no {size} slots. {describe(error)}") from error


def _prepare_here(config: RunConfig, in_memory: object) -> tuple[Policy, PolicyFacts]:
    if in_memory is not None:
        policy, serving = prepare_policy(config, build(config.env, "env"), in_memory)
        return policy, PolicyFacts.of(policy, serving)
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
