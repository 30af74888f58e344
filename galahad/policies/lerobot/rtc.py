"""lerobot's real-time chunking: switch it on, and give it the actions that are left."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from lerobot.inference import supports_rtc_inference
from lerobot.policies import reanchor_relative_rtc_prefix
from lerobot.policies.rtc.configuration_rtc import RTCConfig
from lerobot.processor import NormalizerProcessorStep, RelativeActionsProcessorStep

from galahad.errors import GalahadError, InputError

DELAY, PREFIX = "inference_delay", "prev_chunk_left_over"
"""The arguments that a lerobot policy's `predict_action_chunk` takes for it."""


class RealTimeChunking:
    """One episode's last replies, each also as the model gave it, before the postprocessor."""

    def __init__(self, model: Any, delay: int, horizon: int) -> None:
        """Switches it on in `model`, which predicts `horizon` actions."""
        config = model.config
        if not supports_rtc_inference(model):
            raise InputError(
                f"lerobot has no real-time chunking for this {config.type} policy. Use "
                "latency.mode=skip."
            )
        if getattr(config, "rtc_config", None) is None:
            length = min(max(RTCConfig().execution_horizon, delay), horizon)
            config.rtc_config = RTCConfig(execution_horizon=length)
        self.config = config.rtc_config
        most = min(self.config.execution_horizon, horizon - 1)
        if self.config.mode == "trained":
            most = min(most, model.chunk_inference_spec().training_max_delay)
        if delay > most:
            raise InputError(
                f"This {config.type} policy's real-time chunking covers a delay of at most {most} "
                f"steps, and not {delay}. Shorten the delay, or use latency.mode=hold."
            )
        self.config.enabled = True
        if hasattr(model, "init_rtc_processor"):
            model.init_rtc_processor()
        self._replies: list[tuple[np.ndarray, Any]] = []

    def arguments(self, delay: int, left: np.ndarray | None, pre: Any) -> dict[str, Any]:
        """For the query that the preprocessor `pre` has just seen."""
        # The running reply needn't be the last, since a switch may have dropped that one.
        self._replies = [each for each in self._replies if _ends_in(each[0], left)][-1:]
        if left is None:
            return {DELAY: 0, PREFIX: None}
        if not self._replies:
            raise GalahadError("The actions that are left are of no reply that this policy gave.")
        prefix = self._replies[0][1][-len(left) :]
        if relative := _step_of(pre, RelativeActionsProcessorStep):
            state, normalizer = relative.get_cached_state(), _step_of(pre, NormalizerProcessorStep)
            absolute = torch.from_numpy(left).float()
            prefix = reanchor_relative_rtc_prefix(
                absolute, state, relative, normalizer, prefix.device
            )
        # As lerobot's own runner does, repeat the last action up to the horizon.
        rows = torch.arange(self.config.execution_horizon).clamp(max=len(left) - 1)
        return {DELAY: min(delay, len(left)), PREFIX: prefix[None, rows]}

    def remember(self, actions: np.ndarray, outputs: Sequence[Any]) -> None:
        """`outputs` has the model's (1, size) for each of the `actions`."""
        self._replies.append((actions.copy(), torch.cat(list(outputs))))


def _ends_in(actions: np.ndarray, left: np.ndarray | None) -> bool:
    return left is not None and np.array_equal(actions[-len(left) :], left)


def _step_of(pipeline: Any, kind: type) -> Any:
    steps = (each for each in pipeline.steps if getattr(each, "enabled", True))
    return next((each for each in steps if isinstance(each, kind)), None)
