"""Real first observations, on which a policy is tried before a run."""

import copy
import functools
from collections.abc import Iterator, Sequence

from galahad.config.settings import RunConfig
from galahad.policies.base import Policy
from galahad.policies.checks import Sample, check_batches, check_state
from galahad.records.schema import Episode, Setup
from galahad.run.calls import Query, checked_choice
from galahad.run.relay import Ended
from galahad.sim.relayed import RelayedObservation
from galahad.workers.base import Caller
from galahad.workers.pool import Pool

MOST_TRIED = 3
"""How many episodes' first queries are tried, while the policy answers none with actions."""


def needed_methods(config: RunConfig, plan: Sequence[Episode]) -> list[str]:
    """What this run would ask of a policy with a queue of its own."""
    turns = (turn for each in plan if each.sends != "nothing" for turn in each.planned_turns)
    switches = any(turn.planned_step != 0 for turn in turns)
    needed = {
        "reset": True,
        "notify": switches or config.choices["verifier"] != "none",
        "queued_actions": switches and any(each.queue == "drain" for each in plan),
    }
    return [name for name in needed if needed[name]]


def check_queue(
    policy: Policy, needed: list[str], worker: Caller, plan: Sequence[Episode], setup: Setup
) -> None:
    def samples() -> Iterator[Sample]:
        for episode in plan[:MOST_TRIED]:
            if observation := _first_observation(worker, 0, episode, setup):
                yield functools.partial(_copy, observation, 1)

    check_state(policy, needed, samples())


def rehearse(
    policy: Policy, slots: list[Policy], pool: Pool, plan: Sequence[Episode], setup: Setup
) -> tuple[str | None, set[str]]:
    """The caveat on the policy's batches if they need one, and the cameras that it reads."""
    # Sentences of different lengths are padded in a batch, which is where floats most often move.
    told = [(text, episode) for episode in plan for text in _sentences(episode)]
    firsts = []
    for index, extreme in enumerate((min, max)):
        sentence, episode = extreme(told, key=lambda pair: len(pair[0]))
        # The run's first episodes get these tickets, and so take the worlds over.
        ticket, worker = divmod(index, pool.workers)
        if observation := _first_observation(pool.line(worker), ticket, episode, setup):
            observation.instruction = sentence
            firsts.append(observation)
    samples = [functools.partial(_copy, each, mask) for mask, each in enumerate(firsts, 1)]
    caveat = check_batches(policy, slots, samples, checked_choice)
    return caveat, {camera for each in firsts for camera in each.cameras_read}


def _sentences(episode: Episode) -> list[str]:
    turns = episode.planned_turns if episode.sends == "new" else ()
    return [episode.instruction_A, *(turn.instruction for turn in turns)]


def _first_observation(
    worker: Caller, ticket: int, episode: Episode, setup: Setup
) -> RelayedObservation | None:
    message = worker("begin", ticket, [episode], setup)
    if not isinstance(message, Ended):  # It is the call of `reset`.
        message = worker("answer", ticket, False)
    if not isinstance(message, Query):
        return None
    assert isinstance(message.observation, RelayedObservation)
    message.observation.fetch = functools.partial(worker, "read", ticket)
    return message.observation


def _copy(first: RelayedObservation, mask: int, slot: int, step: int) -> RelayedObservation:
    """`mask` gives it a seed that no episode has, so what the policy keeps by seed is untouched."""
    shared = {id(each): each for each in (first.fetch, first.cameras_read)}
    observation = copy.deepcopy(first, shared)
    observation.slot, observation.step, observation.seed = slot, step, first.seed ^ mask
    return observation
