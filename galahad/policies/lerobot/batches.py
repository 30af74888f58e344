"""Answer several episodes' queries in one forward pass.

Each episode keeps its own processors and queues. Its inputs and its history of observations are
stacked with the others' for the pass, and what the pass leaves in the queues is dealt back.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from lerobot.utils.random_utils import seeded_context

from galahad.errors import GalahadError
from galahad.policies.base import Finish
from galahad.policies.lerobot.noise import noise_by_row
from galahad.policies.lerobot.runner import Runner
from galahad.policies.lerobot.tokens import is_undecodable, uncut
from galahad.records.schema import UNUSABLE_OUTPUT

MASKS_PADDING = {"smolvla"}
"""Types whose processors leave a sentence unpadded, and whose model is known to ignore padding."""
TOKEN_BLOCK = 24
"""Sentences are padded to a multiple of this, so that no length depends on another sentence."""


@dataclass(frozen=True)
class Query:
    runner: Runner
    batch: dict[str, Any]
    """A batch of one."""
    seed: int


def actions_together(shared: Runner, queries: Sequence[Query]) -> list[np.ndarray | Finish]:
    """What `Runner.actions` gives for each query. `shared` runs the passes, and plays no episode.

    Only inputs of equal shapes share a pass, since padding may change a model's actions.
    """
    prepared, groups = [], defaultdict(list)
    for index, query in enumerate(queries):
        with seeded_context(query.seed), query.runner.inference(), uncut(query.batch["task"][0]):
            prepared.append(query.runner.preprocess(query.batch))
        if shared.config.type in MASKS_PADDING:
            prepared[index] = _padded(prepared[index])
        # One with queued actions only notes what it sees, and needs no pass.
        key = index if query.runner.queued() else _layout([prepared[index], query.runner.queues])
        groups[key].append(index)

    actions: dict[int, np.ndarray | Finish] = {}
    passes = list(groups.values())
    while passes:
        group = passes.pop(0)
        members = [queries[index] for index in group]
        try:
            with uncut(" or ".join(query.batch["task"][0] for query in members)):
                outputs = _select(shared, members, [prepared[index] for index in group])
        except Exception as error:
            if not is_undecodable(error):
                raise
            if len(group) > 1:  # A failed pass changes no episode's queues, so each is asked alone.
                passes += [[index] for index in group]
            else:
                actions[group[0]] = Finish(None, UNUSABLE_OUTPUT)
            continue
        for row, (index, query) in enumerate(zip(group, members, strict=True)):
            with query.runner.inference():
                actions[index] = query.runner.postprocess([_row(each, row) for each in outputs])
            query.runner.drop_surplus()
    return [actions[index] for index in range(len(queries))]


def _select(shared: Runner, queries: list[Query], prepared: list[dict[str, Any]]) -> list[Any]:
    if len(queries) == 1:
        with seeded_context(queries[0].seed), queries[0].runner.inference():
            return list(queries[0].runner.select(prepared[0]))
    shared.reset()
    shared.queues = _stack([query.runner.queues for query in queries])
    with noise_by_row([query.seed for query in queries]), shared.inference():
        outputs = list(shared.select(_stack(prepared)))
    for row, query in enumerate(queries):
        query.runner.queues = _row(shared.queues, row)
    return outputs


def _padded(prepared: dict[str, Any]) -> dict[str, Any]:
    missing = -prepared[OBS_LANGUAGE_TOKENS].shape[1] % TOKEN_BLOCK
    return prepared | {
        name: torch.nn.functional.pad(prepared[name], (0, missing))
        for name in (OBS_LANGUAGE_TOKENS, OBS_LANGUAGE_ATTENTION_MASK)
    }


def _layout(value: Any) -> Hashable:
    """Equal for values that `_stack` can join."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.dtype
    if isinstance(value, Mapping):
        return tuple((key, _layout(each)) for key, each in value.items())
    if isinstance(value, list | deque):
        return tuple(str if isinstance(each, str) else _layout(each) for each in value)
    if value is None or isinstance(value, str | int | float):
        return (value,)
    raise GalahadError(f"its inputs hold a {type(value).__name__}, which can't be stacked")


def _stack(values: list[Any]) -> Any:
    """Tensors and lists have an entry for each row; a deque has one for each step."""
    first = values[0]
    if isinstance(first, torch.Tensor):
        return torch.cat(values)
    if isinstance(first, Mapping):
        return {key: _stack([each[key] for each in values]) for key in first}
    if isinstance(first, deque):
        return deque((_stack(list(step)) for step in zip(*values, strict=True)), first.maxlen)
    return [row for each in values for row in each] if isinstance(first, list) else first


def _row(value: Any, row: int) -> Any:
    if isinstance(value, Mapping):
        return {key: _row(each, row) for key, each in value.items()}
    if isinstance(value, deque):
        return deque((_row(step, row) for step in value), value.maxlen)
    return value[row : row + 1].clone()  # A view would keep the whole batch alive.
