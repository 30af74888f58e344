"""Before a batched run: do a policy's actions depend on which others share their batch?"""

import copy
import functools
import math

import numpy as np

from galahad.errors import FatalError, InputError
from galahad.experiment.batching import act_together
from galahad.experiment.calls import Query, checked_choice
from galahad.experiment.desk import Question, readable
from galahad.experiment.relay import Ended
from galahad.policies.base import Finish, Policy
from galahad.records.schema import Episode, Setup
from galahad.workers.pool import Pool


def batch_caveat(
    policy: Policy, pool: Pool, episodes: list[Episode], setup: Setup, size: int
) -> str | None:
    """Ask for the first chunks of `episodes` alone, and then in a full batch and in a pair."""
    worker = functools.partial(pool.call, index=0)
    firsts = []
    for slot, episode in enumerate(episodes):
        message = worker("begin", slot, [episode], setup)
        if not isinstance(message, Ended):  # It is the call of `reset`.
            message = worker("answer", slot, False)
        if isinstance(message, Query):
            firsts.append(Question(message, worker, slot))
    try:
        gap = _largest_gap(policy, firsts, size) if firsts else math.nan
    except FatalError as error:
        raise InputError(str(error)) from error
    except Exception:  # The run's episodes will meet the same error, and record it.
        gap = math.nan
    if gap == 0:
        return None
    found = f"differ by up to {gap:.2g}" if math.isfinite(gap) else "could not be shown to be equal"
    return (
        f"The policy's actions alone and in a batch {found}, so no row is reproducible. A tiny "
        "difference is rounding. A large one means that episodes share noise or state: draw from "
        "observation.seed, and keep state by observation.slot."
    )


def _largest_gap(policy: Policy, firsts: list[Question], size: int) -> float:
    alone = []
    for first in firsts:
        with readable([_copy(first, 0)]) as (observation,):
            policy.reset(observation.seed)
            alone.append(checked_choice(policy.act(observation)))
    gaps = []
    for count in {size, 2}:
        batch = [_copy(firsts[slot % len(firsts)], slot) for slot in range(count)]
        for slot, reply in enumerate(act_together(policy, batch)):
            gaps.append(_gap(alone[slot % len(firsts)], checked_choice(reply)))
    return max(gaps)


def _copy(question: Question, slot: int) -> Question:
    """With a seed that no episode has, so that whatever the policy keeps by seed is untouched."""
    observation = copy.deepcopy(question.observation)
    assert observation is not None
    observation.slot, observation.seed = slot, observation.seed ^ 1
    return Question(Query(observation), question.worker, question.slot)


def _gap(first: np.ndarray | Finish, second: np.ndarray | Finish) -> float:
    if isinstance(first, Finish) or isinstance(second, Finish):
        return 0 if type(first) is type(second) and first == second else math.inf
    return float(np.abs(first - second).max()) if first.shape == second.shape else math.inf
