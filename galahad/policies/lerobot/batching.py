"""Answer several episodes' queries in one forward pass.

Each episode keeps its own processors, queues and noise. Its inputs and its history of observations
are stacked with the others' for the pass, and what the pass leaves in the queues is dealt back.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lerobot.utils.constants import OBS_LANGUAGE_ATTENTION_MASK, OBS_LANGUAGE_TOKENS
from lerobot.utils.random_utils import seeded_context
from torch.overrides import TorchFunctionMode

from galahad.errors import GalahadError
from galahad.policies.base import Finish
from galahad.policies.lerobot.model import LoadedModel
from galahad.policies.lerobot.tokens import is_undecodable, uncut
from galahad.records.schema import UNUSABLE_OUTPUT

MASKS_PADDING = {"smolvla"}
"""Types whose processors leave a sentence unpadded, and whose model is known to ignore padding."""
TOKEN_BLOCK = 24
"""Sentences are padded to a multiple of this, so that no length depends on another sentence."""
SHAPED_LIKE = {torch.randn_like: torch.randn, torch.rand_like: torch.rand}


@dataclass(frozen=True)
class ModelInput:
    """One episode's turn in a forward pass."""

    loaded: LoadedModel
    batch: dict[str, Any]
    """A batch of one."""
    seed: int


def actions_together(
    shared: LoadedModel, queries: Sequence[ModelInput]
) -> list[np.ndarray | Finish]:
    """What `LoadedModel.actions` gives for each query. `shared` runs the passes, and no episode.

    Only inputs of equal shapes share a pass, since padding may change a model's actions.
    """
    prepared, groups = [], defaultdict(list)
    for index, query in enumerate(queries):
        with seeded_context(query.seed), query.loaded.inference(), uncut(query.batch["task"][0]):
            prepared.append(query.loaded.preprocess(query.batch))
        if shared.config.type in MASKS_PADDING:
            prepared[index] = _padded(prepared[index])
        # One with queued actions only notes what it sees, and needs no pass.
        key = index if query.loaded.queued() else _layout([prepared[index], query.loaded.queues])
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
            with query.loaded.inference():
                actions[index] = query.loaded.postprocess([_row(each, row) for each in outputs])
            query.loaded.drop_surplus()
    return [actions[index] for index in range(len(queries))]


def _select(
    shared: LoadedModel, queries: list[ModelInput], prepared: list[dict[str, Any]]
) -> list[Any]:
    if len(queries) == 1:
        with seeded_context(queries[0].seed), queries[0].loaded.inference():
            return list(queries[0].loaded.select(prepared[0]))
    shared.reset()
    shared.queues = _stack([query.loaded.queues for query in queries])
    with noise_by_row([query.seed for query in queries]), shared.inference():
        outputs = list(shared.select(_stack(prepared)))
    for row, query in enumerate(queries):
        query.loaded.queues = _row(shared.queues, row)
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


class SharedNoise(GalahadError):
    def __init__(self) -> None:
        super().__init__("it draws random numbers that can't be given to each episode apart")


@contextmanager
def noise_by_row(seeds: Sequence[int]) -> Iterator[None]:
    """Row `i` of each draw is what a batch of one gets after `torch.manual_seed(seeds[i])`."""
    with seeded_context(0):
        untouched = _global_states()
        with _DrawsByRow(seeds):
            yield
        if not all(map(torch.equal, untouched, _global_states())):
            raise SharedNoise


def _global_states() -> list[Any]:
    on_gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
    return [torch.get_rng_state(), *on_gpus]


class _DrawsByRow(TorchFunctionMode):
    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__()
        self._seeds = seeds
        self._generators: dict[str, list[Any]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("generator") is not None:
            raise SharedNoise
        if func in SHAPED_LIKE:
            like = {"size": args[0].shape, "dtype": args[0].dtype, "device": args[0].device}
            return self._draw(SHAPED_LIKE[func], (), like | kwargs)
        if func in (torch.randn, torch.rand):
            size = {"size": args if isinstance(args[0], int) else args[0]} if args else {}
            return self._draw(func, (), size | kwargs)
        if func is torch.normal and "size" in kwargs:
            return self._draw(func, args, kwargs)
        if func is torch.multinomial and args[0].ndim == 2:
            return self._choose(args[0], args[1:], kwargs)
        return func(*args, **kwargs)

    def _draw(self, func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        size, generators = tuple(kwargs["size"]), self._on(kwargs.get("device") or "cpu")
        if size[:1] != (len(generators),):
            raise SharedNoise
        one_row = kwargs | {"size": (1, *size[1:])}
        return torch.cat([func(*args, **one_row | {"generator": each}) for each in generators])

    def _choose(self, weights: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        generators = self._on(weights.device)
        if len(weights) % len(generators):
            raise SharedNoise
        rows = zip(weights.chunk(len(generators)), generators, strict=True)
        return torch.cat(
            [torch.multinomial(row, *args, **kwargs | {"generator": each}) for row, each in rows]
        )

    def _on(self, device: Any) -> list[Any]:
        kind = torch.device(device).type
        if kind not in self._generators:
            self._generators[kind] = [torch.Generator(device).manual_seed(s) for s in self._seeds]
        return self._generators[kind]
