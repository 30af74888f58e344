"""Try a policy before the first episode, and refuse one whose state would spoil the results.

`check_state` looks for a queue or a history that galahad could not clear. `check_batches` looks for
actions that depend on which other episodes share their batch.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from galahad.errors import FatalError, InputError
from galahad.policies.adapting import ActsInBatches, as_array, as_choice, has_method, is_built_in
from galahad.policies.base import ACTION_SIZE, Finish, HasSlots, Policy, Reports, Swap, traits_of
from galahad.policies.process_state import seed_generators
from galahad.policies.slots import act_together, keeps_state_by_slot, why_unslotted
from galahad.sim.observation import Observation

type Sample = Callable[[int, int], Observation]
"""Stands for one episode: given a slot and a step, it gives a new observation that has them."""
type Choice = np.ndarray | Finish

MOST_ROUNDING = 0.05
"""In units of an action. One rounding in bfloat16 moves a value near 1 by up to 0.004."""
LEAST_ROUNDING = 1e-5
BEYOND_ROUNDING = 100
"""Times the first query's gap: a second query's gap that is larger is no rounding."""

QUEUE_LINES = {
    "reset": "def reset(self, seed): self.queue.clear()",
    "notify": "def notify(self, event):\n        if event.flush: self.queue.clear()",
    "queued_actions": "def queued_actions(self): return len(self.queue)",
}
QUEUE_LINES_BY_SLOT = {
    "reset": "state_by_slot = True",
    "notify": "def notify(self, event):\n        if event.flush: self.queues[event.slot] = []",
}


def check_state(policy: Policy, needed: Iterable[str], samples: Iterable[Sample]) -> None:
    """Refuse a policy that shows signs of state, and lacks one of the `needed` methods.

    `needed` are those of `reset`, `notify` and `queued_actions` that the run would call. The policy
    is judged by the first of `samples` that it answers with actions.
    """
    missing = [name for name in needed if not has_method(policy, name)]
    if keeps_state_by_slot(policy) and "queued_actions" not in missing:
        missing = [name for name in missing if name != "reset"]
    if not missing or is_built_in(policy):
        return
    for sample in samples:
        try:
            sign = _sign_of_state(policy, sample, "reset" in missing)
        except InputError:
            raise
        except Exception:  # The episode will meet the same error or finish, and record it.
            continue
        if sign is not None:
            raise InputError(_advice_on_state(policy, sign, missing))
        return


def check_batches(
    policy: Policy,
    slots: Sequence[Policy],
    samples: Sequence[Sample],
    checked: Callable[[Any], Choice] = as_choice,
    key: str = "executor.batch",
) -> str | None:
    """Refuse a policy whose actions alone and in a batch differ by more than rounding.

    Gives a caveat if they differ by rounding, and None if they are equal. A policy that says it
    isn't reproducible is only tried for whether a full batch fits in memory. `checked` copies and
    checks a reply, and `key` is what the user sets the size of a batch by.
    """
    reproducible, first, second = traits_of(policy).reproducible, math.nan, 0.0

    def alone(observations: list[Observation]) -> list[Choice]:
        return [checked(policy.act(each)) for each in observations]

    def together(observations: list[Observation]) -> list[Choice]:
        if isinstance(policy, ActsInBatches):
            return list(map(checked, act_together(policy, observations, key)))
        with ThreadPoolExecutor(len(observations)) as threads:
            return list(threads.map(lambda seen: checked(slots[seen.slot].act(seen)), observations))

    try:
        if samples and reproducible:
            first, second = _batch_gaps(policy, slots, samples, alone, together)
        elif samples and isinstance(policy, ActsInBatches):
            list(play_samples(slots, samples, together, queries=1))
    except FatalError as error:
        raise InputError(str(error)) from error
    except Exception:  # The run's episodes will meet the same error, and record it.
        pass
    if (largest := max(first, second)) > MOST_ROUNDING:
        raise InputError(
            f"{key} would mix episodes: the policy's actions alone and in a batch differ by "
            f"{largest:.2g}, which is more than rounding. Draw noise from observation.seed, and "
            f"keep an episode's state by observation.slot and event.slot, or set {key} to 1. "
            "If only its noise differs, add this to its class:\n"
            "    traits = PolicyTraits(reproducible=False)"
        )
    if second > BEYOND_ROUNDING * max(first, LEAST_ROUNDING):
        raise InputError(
            f"{key} would mix episodes: the policy's first actions are the same alone and in a "
            f"batch, but its next ones differ by {second:.2g}. Keep an episode's state by "
            f"observation.slot and event.slot, not by its place in the list, or set {key} to 1. "
            "If it has no memory, declare has_memory=False."
        )
    if largest == 0 or not reproducible:
        return None
    found = "could not be compared" if math.isnan(largest) else f"differ by up to {largest:.2g}"
    return f"The policy's actions alone and in a batch {found}, so no row is reproducible."


type Ask = Callable[[list[Observation]], list[Choice]]


def play_samples(
    slots: Sequence[Policy], samples: Sequence[Sample], ask: Ask, queries: int, switch: bool = False
) -> Iterator[list[Choice]]:
    """Play an episode in each slot, with the samples in turn. Yields each query's choices, by slot.

    It ends after `queries`, or at a finish. With `switch`, the first slot is told of one after its
    first query. Every other query is asked in reverse, since a run's batches keep no order either.
    """
    samples = [samples[slot % len(samples)] for slot in range(len(slots))]
    seen = [sample(slot, 0) for slot, sample in enumerate(samples)]
    with ExitStack() as endings:
        for slot, observation in zip(slots, seen, strict=True):
            endings.callback(_end_episode, slot)
            slot.reset(observation.seed)
        for query in range(queries):
            if switch and query == 1:
                slots[0].notify(Swap(seen[0].step, seen[0].instruction, flush=True))
            choices = ask(seen[::-1])[::-1] if query % 2 else ask(seen)
            yield choices
            chunks = [each for each in choices if not isinstance(each, Finish)]
            if len(chunks) < len(choices):
                return
            seen = [
                sample(last.slot, last.step + min(len(chunk), last.chunk_size))
                for sample, last, chunk in zip(samples, seen, chunks, strict=True)
            ]


def gap(one: Choice, other: Choice) -> float:
    """The largest difference between two choices' values; infinite if they differ in kind or shape.

    A NaN equals only a NaN.
    """
    if isinstance(one, Finish) or isinstance(other, Finish):
        return 0 if type(one) is type(other) and one == other else math.inf
    if one.shape != other.shape or (np.isnan(one) != np.isnan(other)).any():
        return math.inf
    return float(np.abs(np.nan_to_num(one) - np.nan_to_num(other)).max())


def _batch_gaps(
    policy: Policy, slots: Sequence[Policy], samples: Sequence[Sample], alone: Ask, together: Ask
) -> tuple[float, float]:
    """The largest gap at an episode's first query, and for a policy with memory at its second."""
    queries = 2 if traits_of(policy).has_memory else 1
    expected = []
    for index, sample in enumerate(samples):
        episode = play_samples([policy], [sample], alone, queries, switch=index == 0)
        choices = list(next(episode))
        with suppress(Exception):  # A later fault that shows alone says nothing of batches.
            choices += [choice for [choice] in episode]
        expected.append(choices)
    gaps = [0.0, 0.0]

    def compare(played: Iterable[list[Choice]]) -> None:
        for query, choices in enumerate(played):
            for slot, choice in enumerate(choices):
                gaps[query] = max(gaps[query], gap(expected[slot % len(samples)][query], choice))

    if len(slots) > 2:
        compare(play_samples(slots, samples, together, queries=1))
    compare(play_samples(slots[:2], samples, together, min(map(len, expected)), switch=True))
    return gaps[0], gaps[1]


_ONE_AT_A_TIME = "answers with one action at a time"


def _sign_of_state(policy: Policy, sample: Sample, lacks_reset: bool) -> str | None:
    """What the policy does that shows a queue or a history, as the rest of "The policy ..."."""
    traits, first = traits_of(policy), sample(0, 0)
    try:
        policy.reset(first.seed)
        length = len(opening := _ask(policy, first))
        if length == 1 and not traits.stateless:
            return _ONE_AT_A_TIME
        if traits.stateless and not traits.reproducible:
            return None
        if length < max(first.chunk_size, 2):
            one, other = (_ask(policy, sample(0, length)) for _ in range(2))
            if gap(one, other) > LEAST_ROUNDING:
                return f"answers with only {length} action(s), and others when asked the same again"
        if lacks_reset:
            with suppress(Exception):  # It may well refuse what no simulator would show.
                _ask(policy, _Altered(sample(0, 0)))
            if gap(opening, _ask(policy, sample(0, 0))) > LEAST_ROUNDING:
                return "begins an episode with other actions when it is asked the same again"
        return None
    finally:
        _end_episode(policy)


class _Altered:
    """An observation with other images and state. A history of equal ones would leave no trace."""

    def __init__(self, observation: Observation) -> None:
        self._observation = observation
        self.state = observation.state + 0.05

    def image(self, camera: str) -> np.ndarray:
        return 255 - self._observation.image(camera)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._observation, name)


def _ask(policy: Policy, observation: Any) -> np.ndarray:
    seed_generators(observation.seed)
    actions = as_array(policy.act(observation))
    if actions.ndim != 2 or actions.shape[1] < ACTION_SIZE:
        raise ValueError("These are no actions.")
    return actions


def _advice_on_state(policy: Policy, sign: str, missing: list[str]) -> str:
    """Each way out that it prints must pass every later check, also in a batch."""
    traits = traits_of(policy).model_dump(exclude_defaults=True) | {"stateless": True}
    how, lines = "Add this to the policy's class", QUEUE_LINES
    # With queued_actions and no for_slot it will get no batches, and so has one queue.
    shares_slots = why_unslotted(policy) is None and not isinstance(policy, HasSlots)
    if shares_slots and "queued_actions" not in missing:
        lines = QUEUE_LINES_BY_SLOT
        how = (
            "Keep its state by observation.slot, start that afresh where observation.step is 0, "
            "and add this to its class"
        )
    keeps_nothing = "keeps nothing from one call to the next"
    if sign != _ONE_AT_A_TIME:
        traits["reproducible"] = False
        keeps_nothing += ", and only has noise that no seed fixes"
    declared = ", ".join(f"{name}={value}" for name, value in traits.items())
    return (
        f"The policy {sign}, so it may keep a queue or a history that would outlast a switch or an "
        "episode. The simplest policy keeps neither, and returns its model's whole chunk, which "
        f"galahad then queues. {how}, with `pass` or `return 0` where there is no queue:\n"
        + "".join(f"    {lines[name]}\n" for name in missing)
        + f"If it {keeps_nothing}, add this instead:\n"
        "    from galahad.records.schema import PolicyTraits\n"
        f"    traits = PolicyTraits({declared})\n"
        "For a function, write `policy.traits = ...` after it. For a method, pass its object, or "
        "wrap it in a function."
    )


def _end_episode(policy: Policy) -> None:
    if isinstance(policy, Reports):
        policy.end_episode()
