"""Find out, before the run, whether a new sentence reaches a checkpoint's model mid-episode.

A policy may encode its prompt once for each `reset()`, as LingBot-VA does, and nothing that it
declares says so. So it is tried, with equal inputs and noise, and only the sentence changed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from galahad.errors import InputError, describe
from galahad.policies.lerobot.runner import Runner
from galahad.policies.serving import Hearing

FIRST = "pick up the milk and place it in the basket"
OTHERS = ("open the middle drawer of the cabinet", "turn on the stove")
ABOVE_NOISE = 10
"""A sentence counts as heard if it moves the actions this many times as far as a repeat does."""


def hearing_of(
    runner: Runner, batch: dict[str, Any], load_again: Callable[[], Runner]
) -> dict[str, Hearing]:
    """What becomes of a new sentence, for each `swap.queue`."""
    first = _opening(runner, batch, FIRST)
    changes = (each for each in OTHERS if distance(_opening(runner, batch, each), first) != 0)
    if (other := next(changes, None)) is None:
        # Either it reads no language, or it still holds the very first sentence that it got.
        if not np.allclose(_opening(load_again(), batch, FIRST)[0], first[0], atol=1e-6):
            raise InputError(
                "This policy keeps the first sentence that it is given, even after reset(), so no "
                "episode would get its own. Clear the encoded prompt in its reset()."
            )
        return {"flush": "no_effect", "drain": "no_effect"}

    noise = distance(_opening(runner, batch, FIRST), first)
    hearing: dict[str, Hearing] = {}
    for queue in ("flush", "drain"):
        try:
            kept, changed = (_after_swap(runner, batch, each, queue) for each in (FIRST, other))
        except InputError:
            if queue == "drain":
                raise
            hearing[queue] = "reset"  # LingBot-VA fails if it has not seen its whole chunk run.
        else:
            hearing[queue] = "heard" if distance(kept, changed) > ABOVE_NOISE * noise else "reset"
    return hearing


def _opening(runner: Runner, batch: dict[str, Any], sentence: str) -> np.ndarray:
    runner.reset()
    return _chunk(runner, batch, sentence, seed=0)


def _after_swap(runner: Runner, batch: dict[str, Any], sentence: str, queue: str) -> np.ndarray:
    runner.reset()
    if queue == "flush":
        ask(runner, batch, FIRST, seed=0)
        runner.flush()
    else:
        _chunk(runner, batch, FIRST, seed=0)
    return _chunk(runner, batch, sentence, seed=1)


def _chunk(runner: Runner, batch: dict[str, Any], sentence: str, seed: int) -> np.ndarray:
    """(n, 7): the actions of one inference, those left in the policy's own queue included."""
    actions = [ask(runner, batch, sentence, seed)]
    actions += [ask(runner, batch, sentence, seed) for _ in range(runner.queued())]
    return np.concatenate(actions)


def ask(runner: Runner, batch: dict[str, Any], sentence: str, seed: int) -> np.ndarray:
    try:
        return runner.actions(batch | {"task": [sentence]}, seed)
    except Exception as error:  # A model may fail in any way.
        raise InputError(
            f"The checkpoint failed in a trial before the run, on {sentence!r}: "
            f"{describe(error):.1000}"
        ) from error


def distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.abs(one - other).max()) if one.shape == other.shape else np.inf
