"""Put a run's policy and workers in place, with the policy in each worker or at a desk here."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from galahad import terminal
from galahad.config.options import build, target_of
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError, InputError, describe
from galahad.experiment import provenance
from galahad.experiment.batching import BatchingDesk, why_unbatched
from galahad.experiment.crew import Crew
from galahad.experiment.desk import Desk, SerialDesk
from galahad.experiment.outside_code import outside_hashes
from galahad.experiment.plan import make_plan
from galahad.experiment.rehearsal import batch_caveat
from galahad.experiment.runner import PolicyFacts, Readiness, prepare_policy
from galahad.policies.base import Closes, Policy
from galahad.workers.pool import Pool


@dataclass(frozen=True)
class Stage:
    pool: Pool
    readiness: Readiness
    desk: Desk | None


@contextmanager
def staged(config: RunConfig, in_memory: object, crew: Crew, log_dir: Path) -> Iterator[Stage]:
    size = _batch_size(config, in_memory)
    with ExitStack() as stack:
        with terminal.stderr.status("Starting a worker and the policy"):
            desk: Desk | None = None
            policy = facts = None
            if in_memory is not None or size > 1:
                policy, facts = _prepare_here(config, in_memory)
                desk = SerialDesk(policy)
            if in_memory is None and isinstance(policy, Closes):
                stack.callback(policy.close)
            pool = stack.enter_context(crew.at_work(config, facts, log_dir))
            readiness: Readiness = pool.call("readiness")
            if policy is not None and facts is not None and size > 1:
                plan = make_plan(config)
                caveat = batch_caveat(policy, pool, [plan[0], plan[-1]], readiness.setup, size)
                crew.assign(config, _unreproducible(facts, caveat) if caveat else facts, log_dir)
                readiness, desk = pool.call("readiness"), BatchingDesk(policy, size)
        yield Stage(pool, readiness, desk)


def _batch_size(config: RunConfig, in_memory: object) -> int:
    size: int = config.executor.get("batch", 1)
    if size == 1:
        return size
    policy = target_of(config.policy, "policy") if in_memory is None else in_memory
    reason = why_unbatched(policy)
    if reason is None and config.choices["verifier"] != "none":
        reason = "is watched by a live verifier, which follows one episode"
    if reason is None:
        return size
    terminal.stdout.print(f"Note: executor.batch={size} has no effect, since the policy {reason}.")
    return 1


def _prepare_here(config: RunConfig, in_memory: object) -> tuple[Policy, PolicyFacts]:
    if in_memory is not None:
        policy, serving = prepare_policy(config, build(config.env, "env"), in_memory)
        return policy, PolicyFacts.of(policy, serving)
    provenance.watch_files(config)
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
