"""Find out, as a checkpoint loads, what it doesn't declare, by asking it on made-up inputs."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.errors import GalahadError, InputError, describe
from galahad.policies.base import Finish, Policy
from galahad.policies.checks import Choice, Sample, gap, play_samples
from galahad.policies.lerobot.model import LoadedModel
from galahad.policies.serving import InstructionEffect
from galahad.sim.observation import Observation

FIRST = "pick up the milk and place it in the basket"
OTHERS = ("open the middle drawer of the cabinet", "turn on the stove")
ABOVE_NOISE = 10
"""A change counts as an effect if it moves the actions this many times as far as a repeat does."""


@dataclass(frozen=True)
class MeasuredTraits:
    reproducible: bool
    has_memory: bool
    why_unbatched: str | None


def measure_traits(
    policy: Any, loaded: LoadedModel, made_up: Callable[[str, int], Any]
) -> MeasuredTraits:
    """Play two episodes, which differ in every input and in noise, alone and then in one batch.

    `policy` is the `LeRobotPolicy` that asks `loaded`. `made_up` gives an observation for a
    sentence and a seed.
    """
    chunk_size = loaded.chunk_limits[1]
    # Two inferences, so that the second shows what the first has left behind.
    queries = chunk_size + 1 if loaded.every_step else 2

    def sample(episode: int, slot: int, step: int) -> Any:
        seen = made_up((FIRST, OTHERS[-1])[episode], 2 * step + episode)
        vars(seen).update(seed=episode, slot=slot, step=step, chunk_size=chunk_size)
        return seen

    def alone(observations: list[Observation]) -> list[Choice]:
        with _as_refusal(observations[0].instruction):
            if isinstance(choice := policy.act(observations[0]), Finish):
                raise GalahadError("Its answer holds no action.")
        return [choice]

    def forgetting(observations: list[Observation]) -> list[Choice]:
        """Only the queues outlast a query, as in a batch."""
        choices, queues = alone(observations), copy.deepcopy(loaded.queues)
        loaded.reset()
        loaded.queues = queues
        return choices

    def play(slots: Sequence[Policy], samples: Sequence[Sample], ask: Any) -> np.ndarray:
        """(queries, slots, n, action size)"""
        last: dict[int, Choice] = {}

        def continuing(observations: list[Observation]) -> list[Choice]:
            """Real-time chunking is tried with all but the first action of the last reply."""
            for seen in observations:
                left = reply[1:] if isinstance(reply := last.get(seen.slot), np.ndarray) else None
                vars(seen).update(delay=int(left is not None), actions_left=left)
            choices: list[Choice] = ask(observations)
            last.update(zip((seen.slot for seen in observations), choices, strict=True))
            return choices

        return np.array(list(play_samples(slots, samples, continuing, queries)))

    samples = [functools.partial(sample, episode) for episode in range(2)]
    expected = np.concatenate([play([policy], [each], alone) for each in samples], axis=1)
    forgetful = play([policy], samples, forgetting)
    noise = gap(forgetful[0], expected[0, :1])
    hides_state = gap(forgetful, expected[:, :1]) > ABOVE_NOISE * noise
    why_unbatched: str | None = "it keeps state outside its queues"
    if not hides_state:
        slots = [policy.for_slot(slot) for slot in range(2)]
        together = functools.partial(play, slots, samples, policy.act_batch)
        why_unbatched = _why_unbatched(loaded, together, expected)
    loaded.reset()
    has_memory = loaded.every_step or hides_state or loaded.rtc is not None
    return MeasuredTraits(noise == 0, has_memory, why_unbatched)


def _why_unbatched(
    loaded: LoadedModel, together: Callable[[], np.ndarray], expected: np.ndarray
) -> str | None:
    if vars(loaded.config).get("compile_model"):
        return "it would be compiled for each size; add +policy.overrides.compile_model=false"
    try:
        difference = gap(together(), expected)
    except GalahadError as error:
        return str(error)
    except Exception as error:  # A model may fail in any way.
        return f"a batch of two raised {' '.join(describe(error).split()):.200}"
    # Rounding may cost half of the digits. Anything more is one episode's effect on another.
    if not difference <= loaded.precision() ** 0.5 * np.abs(expected).max():
        return f"its actions in a batch differ from those alone by {difference:.2g}"
    return None


def instruction_effects(
    loaded: LoadedModel, batch: dict[str, Any], load_again: Callable[[], LoadedModel]
) -> dict[str, InstructionEffect]:
    """What becomes of a new sentence, for each `swap.queue`.

    A policy may encode its prompt once for each `reset()`, as LingBot-VA does. So it is asked with
    the inputs of `batch` and equal noise, and only the sentence changed.
    """
    first = _opening(loaded, batch, FIRST)
    changes = (each for each in OTHERS if gap(_opening(loaded, batch, each), first) != 0)
    if (other := next(changes, None)) is None:
        # Either it reads no language, or it still holds the very first sentence that it got.
        fresh = _opening(load_again(), batch, FIRST)
        if not np.allclose(fresh[0], first[0], atol=1e-6, equal_nan=True):
            raise InputError(
                "This policy keeps the first sentence that it is given, even after reset(), so no "
                "episode would get its own. Clear the encoded prompt in its reset()."
            )
        return {"flush": "no_effect", "drain": "no_effect"}

    noise = gap(_opening(loaded, batch, FIRST), first)
    effects: dict[str, InstructionEffect] = {}
    for queue in ("flush", "drain"):
        try:
            kept, changed = (_after_swap(loaded, batch, each, queue) for each in (FIRST, other))
        except InputError:
            if queue == "drain":
                raise
            effects[queue] = "reset"  # LingBot-VA fails if it has not seen its whole chunk run.
        else:
            effects[queue] = "heard" if gap(kept, changed) > ABOVE_NOISE * noise else "reset"
    return effects


def _opening(loaded: LoadedModel, batch: dict[str, Any], sentence: str) -> np.ndarray:
    loaded.reset()
    return _chunk(loaded, batch, sentence, seed=0)


def _after_swap(
    loaded: LoadedModel, batch: dict[str, Any], sentence: str, queue: str
) -> np.ndarray:
    loaded.reset()
    if queue == "flush":
        _ask(loaded, batch, FIRST, seed=0)
        loaded.flush()
    else:
        _chunk(loaded, batch, FIRST, seed=0)
    return _chunk(loaded, batch, sentence, seed=1)


def _chunk(loaded: LoadedModel, batch: dict[str, Any], sentence: str, seed: int) -> np.ndarray:
    """(n, 7): the actions of one inference, those left in the policy's own queue included."""
    actions = [_ask(loaded, batch, sentence, seed)]
    actions += [_ask(loaded, batch, sentence, seed) for _ in range(loaded.queued())]
    return np.concatenate(actions)


def _ask(loaded: LoadedModel, batch: dict[str, Any], sentence: str, seed: int) -> np.ndarray:
    with _as_refusal(sentence):
        return loaded.actions(batch | {"task": [sentence]}, seed)


@contextmanager
def _as_refusal(sentence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A model may fail in any way.
        raise InputError(
            f"The checkpoint failed in a test before the run, on {sentence!r}: "
            f"{describe(error):.1000}"
        ) from error
