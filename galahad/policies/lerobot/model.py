"""A loaded lerobot policy with its processors, asked for actions as lerobot's evaluation does."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import ModuleType
from typing import Any

import numpy as np
import torch
from lerobot.processor import ProcessorStep
from lerobot.processor.converters import policy_output_to_transition, transition_to_policy_action
from lerobot.processor.relative_action_processor import bind_relative_anchor
from lerobot.utils.random_utils import seeded_context
from transformers import PreTrainedTokenizerBase, ProcessorMixin

from galahad.errors import InputError, describe
from galahad.policies.latency import own_queue_advice
from galahad.policies.lerobot.rtc import DELAY, PREFIX, RealTimeChunking
from galahad.records.latency import Latency
from galahad.sim.contract import Contract


class LoadedModel:
    """A lerobot policy between its processors, with one episode's queues.

    One that reads only the present is asked once a chunk, so one frame a chunk is drawn. Any other,
    such as one with a history of observations, is asked at every step, and keeps the rest of its
    chunk in its own queue.
    """

    def __init__(self, model: Any, pre: Any, post: Any) -> None:
        self._model, self._pre, self._post = model, pre, post
        bind_relative_anchor(model, pre)
        self._horizon = _horizon(model)
        self.own_chunk_size = self._chunk_size = 1
        self.rtc: RealTimeChunking | None = None
        if getattr(model.config, "rtc_config", None):  # Only `latency.mode` switches it on.
            model.config.rtc_config.enabled = False

    @property
    def config(self) -> Any:
        return self._model.config

    @property
    def every_step(self) -> bool:
        return self._horizon is None

    @property
    def chunk_limits(self) -> tuple[int, int]:
        """The caller can cut a chunk short, but not one that stays in the policy's own queue."""
        return self._chunk_size if self.every_step else 1, self._chunk_size

    def set_chunk_size(self, batch: dict[str, Any], contract: Contract) -> None:
        """Try one inference and one flush, then settle on the contract's chunk or the policy's."""
        config, chunk_size = self.config, contract.chunk_size
        self.own_chunk_size = self._chunk_size = self._measure_chunk(batch, contract.action_size)
        if self.own_chunk_size == 1 < getattr(config, "n_action_steps", 1) or self.queued():
            raise InputError(
                f"This {config.type} policy keeps actions where drop_queued_actions() can't reach "
                "them, so a switch would land late. Name its queue in `_action_queue_attrs`."
            )
        if chunk_size is None or chunk_size == self.own_chunk_size:
            return
        if self._horizon is None:
            raise InputError(
                f"env.chunk_size={chunk_size}, but this {config.type} policy is asked at every "
                f"step and chooses {self.own_chunk_size} action(s) at a time. Use that number, or "
                f"add +policy.overrides.n_action_steps={chunk_size}."
            )
        if chunk_size > self.own_chunk_size:
            config.n_action_steps = min(chunk_size, self._horizon)
            if (most := self._measure_chunk(batch, contract.action_size)) < chunk_size:
                raise InputError(
                    f"env.chunk_size={chunk_size}, but the checkpoint predicts only {most} actions."
                )
        self._chunk_size = chunk_size

    def use_latency(self, latency: Latency, batch: dict[str, Any], contract: Contract) -> None:
        """After `set_chunk_size`. Where a reply runs on, it gets all that the model predicts."""
        if latency.mode == "hold":
            return
        if self._horizon is None:
            raise InputError(own_queue_advice(latency))
        self.config.n_action_steps = self._horizon
        self._chunk_size = self._measure_chunk(batch, contract.action_size)
        if latency.mode == "rtc":
            self.rtc = RealTimeChunking(self._model, latency.steps, self._chunk_size)

    def reset(self) -> None:
        for part in (self._model, self._pre, self._post):
            part.reset()

    def actions(self, batch: dict[str, Any], seed: int) -> np.ndarray:
        """(n, 7) float64: a whole chunk, or one action from a policy that sees every step."""
        actions = self._actions(batch, seed)
        self.drop_surplus()
        return actions

    def flush(self) -> None:
        """Drop every action that was chosen earlier, and keep the history of observations."""
        self._model.drop_queued_actions()
        self._post.reset()
        if hasattr(self._model, "temporal_ensembler"):  # ACT's, which is not among its queues.
            self._model.temporal_ensembler.reset()

    def queued(self) -> int:
        return self._model.count_queued_actions()

    @property
    def queues(self) -> dict[str, Any]:
        """The model's queues of actions and past observations, by attribute."""
        held = vars(self._model)
        return {name: held[name] for name in self._model._action_queue_attrs if name in held}

    @queues.setter
    def queues(self, queues: dict[str, Any]) -> None:
        vars(self._model).update(queues)

    def precision(self) -> float:
        """The relative size of one rounding in the model's coarsest arithmetic."""
        types = {each.dtype for each in self._model.parameters() if each.is_floating_point()}
        if self.config.device != "cpu":
            types.add(torch.float16)  # CUDA's float32 convolutions keep as many digits.
        if self.config.use_amp:
            types.add(torch.get_autocast_dtype(torch.device(self.config.device).type))
        return max(torch.finfo(each).eps for each in {torch.float32, *types})

    def fork(self) -> "LoadedModel":
        """A copy with its own queues that shares the weights and the tokenizers."""
        parts = [self._model, *self._pre.steps, *self._post.steps]
        shared = {id(each): each for each in _constants(parts, set())}
        dropped = {id(each): None for each in _cuda_graphs(self._model, set(shared))}
        return copy.deepcopy(self, shared | dropped)

    @contextmanager
    def inference(self) -> Iterator[None]:
        """The three stages below run inside this."""
        device = torch.device(self.config.device).type
        with torch.no_grad(), torch.autocast(device, enabled=self.config.use_amp):
            yield

    def preprocess(self, batch: dict[str, Any]) -> dict[str, Any]:
        """With `rtc`, `batch` also has an observation's delay and its actions that are left."""
        batch = dict(batch)
        delay, left = batch.pop(DELAY, 0), batch.pop(PREFIX, None)
        prepared: dict[str, Any] = self._pre(batch)
        return prepared | self.rtc.arguments(delay, left, self._pre) if self.rtc else prepared

    def select(self, prepared: dict[str, Any]) -> Iterator[Any]:
        """The model's output for each action that one query hands over."""
        if self.rtc:
            inputs = dict(prepared)
            arguments = {name: inputs.pop(name) for name in (DELAY, PREFIX)}
            chunk = self._model.predict_action_chunk(inputs, **arguments)
            yield from transition_to_policy_action(policy_output_to_transition(chunk)).unbind(1)
            return
        for _ in range(1 if self.every_step else self._chunk_size):
            output = policy_output_to_transition(self._model.select_action(dict(prepared)))
            yield transition_to_policy_action(output)

    def postprocess(self, outputs: Iterable[Any]) -> np.ndarray:
        if self.rtc is None:
            return self._as_actions(outputs)
        outputs = list(outputs)
        actions = self._as_actions(each.clone() for each in outputs)  # A step may work in place.
        self.rtc.remember(actions, outputs)
        return actions

    def drop_surplus(self) -> None:
        """After a query, drop what the model chose beyond the contract's chunk."""
        if self._chunk_size != self.own_chunk_size:
            self.flush()

    def _as_actions(self, outputs: Iterable[Any]) -> np.ndarray:
        return torch.cat([self._post(each) for each in outputs]).cpu().double().numpy()

    def _actions(self, batch: dict[str, Any], seed: int, most: int | None = None) -> np.ndarray:
        with seeded_context(seed), self.inference():
            return self.postprocess(islice(self.select(self.preprocess(batch)), most))

    def _measure_chunk(self, batch: dict[str, Any], action_size: int) -> int:
        self.reset()
        try:
            size = self._actions(batch, seed=0, most=1).shape[-1]
        except Exception as error:
            shapes = {name: tuple(value.shape) for name, value in batch.items() if name != "task"}
            raise InputError(
                f"The checkpoint can't act on LIBERO's inputs, {shapes}: {describe(error):.1000}"
            ) from error
        if size != action_size:
            raise InputError(f"The checkpoint's actions have {size} values, not {action_size}.")
        chosen = 1 + self.queued()
        self.flush()
        return chosen


def _constants(value: Any, seen: set[int]) -> Iterator[Any]:
    """The weights and tokenizers in `value`, also those that a policy hides from `parameters()`."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, torch.nn.Parameter | PreTrainedTokenizerBase | ProcessorMixin):
        yield value
    elif isinstance(value, torch.nn.Module):
        yield from value.buffers(recurse=False)
        yield from _constants(vars(value), seen)
    elif isinstance(value, ProcessorStep):
        yield from _constants(vars(value), seen)
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _constants(each, seen)


def _horizon(model: Any) -> int | None:
    """How many actions follow from one observation alone; None if the policy needs more."""
    try:
        spec = model.chunk_inference_spec()
    except ValueError:  # How lerobot says that it needs more.
        return None
    return spec.prediction_steps if spec.current_observation_only else None


def _cuda_graphs(value: Any, seen: set[int]) -> Iterator[Any]:
    """Each CUDA graph in `value`, or the object that keeps one with the tensors that it reads.

    A copy of the policy has None for each, as before its first inference, and _cuda_graphs its own.
    Sharing a graph would not do: it would go on reading the original's tensors.
    """
    if id(value) in seen:
        return
    seen.add(id(value))
    parts = _parts(value)
    keeps_one = any(isinstance(each, torch.cuda.CUDAGraph) for each in (value, *parts))
    if keeps_one and not isinstance(value, torch.nn.Module):
        yield value
    else:
        for each in parts:
            yield from _cuda_graphs(each, seen)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, type | ModuleType):  # A deep copy doesn't enter these.
        return []
    return list(getattr(value, "__dict__", {}).values())
