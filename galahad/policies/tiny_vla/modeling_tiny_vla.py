from collections import deque
from typing import Any

import torch
from lerobot.policies import PreTrainedPolicy
from torch import Tensor

from galahad.policies.tiny_vla.configuration_tiny_vla import AGENTVIEW, STATE, WRIST, TinyVLAConfig
from galahad.policies.tiny_vla.network import Network
from galahad.policies.tiny_vla.sentences import encode


class TinyVLAPolicy(PreTrainedPolicy):
    """Each chunk follows from two images, the state and the sentence. It has no memory."""

    config_class = TinyVLAConfig
    name = "tiny_vla"

    def __init__(self, config: TinyVLAConfig, **_: Any) -> None:
        super().__init__(config)
        config.validate_features()
        self.network = Network(config.chunk_size)
        self.reset()

    def reset(self) -> None:
        self._action_queue: deque[Tensor] = deque()

    def get_optim_params(self) -> Any:
        return self.parameters()

    def predict_action_chunk(self, batch: dict[str, Any], **_: Any) -> Tensor:
        """(batch, chunk_size, 7), normalized."""
        sentences = torch.stack([encode(each) for each in batch["task"]]).to(batch[STATE])
        return self.network(batch[AGENTVIEW], batch[WRIST], batch[STATE], sentences)

    @torch.no_grad()
    def select_action(self, batch: dict[str, Any], **_: Any) -> Tensor:
        if not self._action_queue:
            chunk = self.predict_action_chunk(batch)[:, : self.config.n_action_steps]
            self._action_queue.extend(chunk.transpose(0, 1))
        return self._action_queue.popleft()

    def forward(self, batch: dict[str, Any]) -> tuple[Tensor, None]:
        """The loss for lerobot's own training. The study trains each part by itself."""
        errors = (self.predict_action_chunk(batch) - batch["action"]).abs().mean(dim=2)
        return errors[~batch["action_is_pad"]].mean(), None
