"""Find out, before the run, whether a checkpoint repeats itself, remembers, and can be batched.

Two made-up episodes, which differ in images, state, sentence and noise, are played alone and then
together.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from galahad.errors import GalahadError, describe
from galahad.policies.lerobot.batches import Query, actions_together
from galahad.policies.lerobot.hearing import ABOVE_NOISE, FIRST, OTHERS, ask, distance
from galahad.policies.lerobot.runner import Runner

SENTENCES = (FIRST, OTHERS[-1])


@dataclass(frozen=True)
class Findings:
    reproducible: bool
    has_memory: bool
    why_unbatched: str | None


def try_out(runner: Runner, blank: dict[str, Any]) -> Findings:
    # Two inferences, so that the second shows what the first has left behind.
    steps = range(runner.chunk_limits[1] + 1 if runner.every_step else 2)
    alone = [_play(runner, blank, episode, steps) for episode in range(len(SENTENCES))]
    forgetful = _play(runner, blank, 0, steps, keeps_only_queues=True)
    noise = distance(forgetful[0], alone[0][0])
    hides_state = distance(forgetful, alone[0]) > ABOVE_NOISE * noise
    why_unbatched = (
        "it keeps state outside its queues"
        if hides_state
        else _why_unbatched(runner, lambda: _play_together(runner, blank, steps), alone)
    )
    runner.reset()
    return Findings(noise == 0, runner.every_step or hides_state, why_unbatched)


def _why_unbatched(
    runner: Runner, play_together: Callable[[], np.ndarray], alone: list[np.ndarray]
) -> str | None:
    if vars(runner.config).get("compile_model"):
        return "it would be compiled for each size; add +policy.overrides.compile_model=false"
    try:
        gap = distance(play_together(), np.stack(alone))
    except GalahadError as error:
        return str(error)
    except Exception as error:  # A model may fail in any way.
        return f"a batch of two raised {' '.join(describe(error).split()):.200}"
    # Rounding may cost half of the digits. Anything more is one episode's effect on another.
    if not gap <= runner.precision() ** 0.5 * np.abs(alone).max():
        return f"its actions in a batch differ from those alone by {gap:.2g}"
    return None


def _play(
    runner: Runner,
    blank: dict[str, Any],
    episode: int,
    steps: range,
    keeps_only_queues: bool = False,
) -> np.ndarray:
    """(steps, n, 7)"""
    runner.reset()
    actions = []
    for step in steps:
        query = _query(runner, blank, episode, step)
        actions.append(ask(runner, query.batch, SENTENCES[episode], query.seed))
        if keeps_only_queues:  # As in a batch.
            queues = copy.deepcopy(runner.queues)
            runner.reset()
            runner.queues = queues
    return np.stack(actions)


def _play_together(runner: Runner, blank: dict[str, Any], steps: range) -> np.ndarray:
    """(episodes, steps, n, 7)"""
    runner.reset()
    players = [runner.fork() for _ in SENTENCES]
    answers = [
        actions_together(runner, [_query(each, blank, n, step) for n, each in enumerate(players)])
        for step in steps
    ]
    return np.array(answers).swapaxes(0, 1)


def _query(runner: Runner, blank: dict[str, Any], episode: int, step: int) -> Query:
    seed = len(SENTENCES) * step + episode
    generator = torch.Generator().manual_seed(seed)
    batch = {
        name: value + torch.rand(value.shape, generator=generator) / 4
        for name, value in blank.items()
        if name != "task"
    }
    return Query(runner, batch | {"task": [SENTENCES[episode]]}, seed)
