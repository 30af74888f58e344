"""Ask a loaded lerobot policy for actions as lerobot's own evaluation does, and own its queues."""

import copy
from typing import Any

import numpy as np
import torch
from lerobot.processor.converters import policy_output_to_transition, transition_to_policy_action
from lerobot.processor.relative_action_processor import bind_relative_anchor
from lerobot.utils.random_utils import seeded_context

from galahad.errors import InputError, describe
from galahad.policies.base import ACTION_SIZE


class Runner:
    """A policy that reads only the present is asked once a chunk, so one frame a chunk is drawn.

    Any other, such as one with a history of observations, is asked at every step, and keeps the
    rest of its chunk in its own queue.
    """

    def __init__(self, model: Any, pre: Any, post: Any) -> None:
        self._model, self._pre, self._post = model, pre, post
        bind_relative_anchor(model, pre)
        self._horizon = _horizon(model)
        self.own_chunk_size = self._chunk_size = 1

    @property
    def every_step(self) -> bool:
        return self._horizon is None

    @property
    def chunk_limits(self) -> tuple[int, int]:
        """The caller can cut a chunk short, but not one that stays in the policy's own queue."""
        return self._chunk_size if self.every_step else 1, self._chunk_size

    def rehearse(self, batch: dict[str, Any], chunk_size: int | None) -> None:
        """Try one inference and one flush, then settle on `chunk_size` or the policy's own."""
        config = self._model.config
        self.own_chunk_size = self._chunk_size = self._measure_chunk(batch)
        if self.own_chunk_size == 1 < getattr(config, "n_action_steps", 1) or self.queued():
            raise InputError(
                f"This {config.type} policy keeps actions where drop_queued_actions() can't reach "
                "them, so a swap would land late. Name its queue in `_action_queue_attrs`."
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
            if (most := self._measure_chunk(batch)) < chunk_size:
                raise InputError(
                    f"env.chunk_size={chunk_size}, but the checkpoint predicts only {most} actions."
                )
        self._chunk_size = chunk_size

    def reset(self) -> None:
        for part in (self._model, self._pre, self._post):
            part.reset()

    def actions(self, batch: dict[str, Any], seed: int) -> np.ndarray:
        """(n, 7) float64: a whole chunk, or one action from a policy that sees every step."""
        count = 1 if self.every_step else self._chunk_size
        actions = self._select(batch, count, seed)
        if self._chunk_size != self.own_chunk_size:
            self.flush()
        return actions

    def flush(self) -> None:
        """Drop every action that was chosen earlier, and keep the history of observations."""
        self._model.drop_queued_actions()
        self._post.reset()
        if hasattr(self._model, "temporal_ensembler"):  # ACT's, which is not among its queues.
            self._model.temporal_ensembler.reset()

    def queued(self) -> int:
        return self._model.count_queued_actions()

    def fork(self) -> "Runner":
        """A copy with its own queues that shares the weights."""
        shared = (*self._model.parameters(), *self._model.buffers())
        return copy.deepcopy(self, {id(tensor): tensor for tensor in shared})

    def _select(self, batch: dict[str, Any], count: int, seed: int) -> np.ndarray:
        config = self._model.config
        autocast = torch.autocast(torch.device(config.device).type, enabled=config.use_amp)
        actions = []
        with seeded_context(seed), torch.no_grad(), autocast:
            prepared = self._pre(dict(batch))
            for _ in range(count):
                output = policy_output_to_transition(self._model.select_action(dict(prepared)))
                actions.append(self._post(transition_to_policy_action(output)))
        return torch.cat(actions).cpu().double().numpy()

    def _measure_chunk(self, batch: dict[str, Any]) -> int:
        self.reset()
        try:
            size = self._select(batch, 1, seed=0).shape[-1]
        except Exception as error:
            shapes = {name: tuple(value.shape) for name, value in batch.items() if name != "task"}
            raise InputError(
                f"The checkpoint can't act on LIBERO's inputs, {shapes}: {describe(error):.1000}"
            ) from error
        if size != ACTION_SIZE:
            raise InputError(f"The checkpoint's actions have {size} values, not {ACTION_SIZE}.")
        chosen = 1 + self.queued()
        self.flush()
        return chosen


def _horizon(model: Any) -> int | None:
    """How many actions follow from one observation alone; None if the policy needs more."""
    try:
        spec = model.chunk_inference_spec()
    except ValueError:  # How lerobot says that it needs more.
        return None
    return spec.prediction_steps if spec.current_observation_only else None
