"""Try a policy on a run's real first observations, before the first episode."""

import copy
import functools
from collections.abc import Iterator, Sequence

from galahad.config.settings import RunConfig
from galahad.policies.base import Policy
from galahad.policies.checks import Sample, check_batches, check_state
from galahad.policies.latency import check_replies
from galahad.records.schema import Episode, Setup
from galahad.run.calls import checked_choice
from galahad.run.groups import GroupJob
from galahad.run.remote import RemoteObservation, RemoteRollout, Returned
from galahad.workers.base import Caller
from galahad.workers.pool import Pool

MOST_TRIED = 3
"""How many episodes' first queries are tried, while the policy answers none with actions."""


def needed_methods(config: RunConfig, plan: Sequence[Episode]) -> list[str]:
    """What this run would ask of a policy with a queue of its own."""
    turns = (turn for each in plan if each.sends != "nothing" for turn in each.planned_turns)
    switches = any(turn.planned_step != 0 for turn in turns)
    drains = switches and any(each.queue == "drain" for each in plan)
    needed = {
        "reset": True,
        "notify": switches or config.choices["verifier"] != "none",
        "queued_actions": drains or config.latency.planned is not None,
    }
    return [name for name in needed if needed[name]]


def check_queue(
    policy: Policy, needed: list[str], worker: Caller, plan: Sequence[Episode], setup: Setup
) -> None:
    """Refuse a policy that seems to keep a queue of actions, and lacks a `needed` method.

    Also refuse one whose replies don't fit the run's latency.
    """

    def samples() -> Iterator[Sample]:
        for episode in plan[:MOST_TRIED]:
            if observation := _first_observation(worker, 0, episode, setup):
                yield functools.partial(_copy, observation, 1)

    check_state(policy, needed, samples())
    if plan and plan[0].latency:
        check_replies(policy, plan[0].latency, samples())


def try_batches(
    policy: Policy, slots: list[Policy], pool: Pool, plan: Sequence[Episode], setup: Setup
) -> tuple[str | None, list[str]]:
    """Refuse a policy whose batches mix episodes.

    Returns a caveat if its floats depend on the batch, and the cameras that it reads.
    """
    # Sentences of different lengths are padded in a batch, which is where floats most often move.
    told = [(text, episode) for episode in plan for text in _sentences(episode)]
    firsts = []
    for index, extreme in enumerate((min, max)):
        sentence, episode = extreme(told, key=lambda pair: len(pair[0]))
        # The run's first episodes get these keys, and so take the worlds over.
        key, worker = divmod(index, pool.workers)
        if observation := _first_observation(pool.handle(worker), key, episode, setup):
            observation.instruction = sentence
            firsts.append(observation)
    samples = [functools.partial(_copy, each, mask) for mask, each in enumerate(firsts, 1)]
    caveat = check_batches(policy, slots, samples, checked_choice)
    return caveat, list(dict.fromkeys(camera for each in firsts for camera in each.cameras_read))


def _sentences(episode: Episode) -> list[str]:
    turns = episode.planned_turns if episode.sends == "new" else ()
    return [episode.instruction_A, *(turn.instruction for turn in turns)]


def _first_observation(
    worker: Caller, key: int, episode: Episode, setup: Setup
) -> RemoteObservation | None:
    """The observation of the episode's first query, or None if it ends before one."""
    rollout = RemoteRollout(worker, GroupJob([episode], setup), key=key)
    if not isinstance(rollout.pending, Returned):
        rollout.answer(False)  # To `Reset`: the policy declares no beliefs.
    return rollout.observation


def _copy(first: RemoteObservation, mask: int, slot: int, step: int) -> RemoteObservation:
    """`mask` gives it a seed that no episode has, so what the policy keeps by seed is untouched."""
    shared = {id(each): each for each in (first.fetch, first.cameras_read)}
    observation = copy.deepcopy(first, shared)
    observation.slot, observation.step, observation.seed = slot, step, first.seed ^ mask
    return observation
