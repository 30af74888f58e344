"""Give each row of a batch the random numbers that it would draw alone."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from lerobot.utils.random_utils import seeded_context
from torch.overrides import TorchFunctionMode

from galahad.errors import GalahadError

SHAPED_LIKE = {torch.randn_like: torch.randn, torch.rand_like: torch.rand}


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
