import functools
import re
from collections import deque
from typing import Any

import torch
from lerobot.policies import PreTrainedPolicy
from torch import Tensor, nn

from study.network.configuration_word_mlp import WordMLPConfig

SLOT_SCALE = (5.0, 5.0, 5.0, 1.0)  # Brings an object's position to the size of its presence flag.


def words_of(sentence: str) -> list[str]:
    return re.findall(r"[a-z]+", sentence.lower())


@functools.cache
def _bag_of_words(sentence: str, vocabulary: tuple[str, ...]) -> Tensor:
    words = words_of(sentence)
    return torch.tensor([float(word in words) for word in vocabulary])


class WordMLPPolicy(PreTrainedPolicy):
    """State, objects and words enter side by side, so nothing but the data favours one of them."""

    config_class = WordMLPConfig
    name = "word_mlp"

    def __init__(self, config: WordMLPConfig, **_: Any) -> None:
        super().__init__(config)
        config.validate_features()
        vectors = (config.robot_state_feature, config.env_state_feature)
        inputs = sum(feature.shape[0] for feature in vectors) + len(config.vocabulary)
        width = config.width
        self.stem = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
            for _ in range(config.depth)
        )
        self.head = nn.Linear(width, config.chunk_size * config.action_feature.shape[0])
        self.reset()

    def reset(self) -> None:
        self._action_queue: deque[Tensor] = deque()

    def get_optim_params(self) -> Any:
        return self.parameters()

    def predict_action_chunk(self, batch: dict[str, Any], **_: Any) -> Tensor:
        """(batch, chunk_size, 7), normalized."""
        state, vocabulary = batch["observation.state"], tuple(self.config.vocabulary)
        words = torch.stack([_bag_of_words(sentence, vocabulary) for sentence in batch["task"]])
        objects = batch["observation.environment_state"].unflatten(1, (-1, len(SLOT_SCALE)))
        objects = objects * state.new_tensor(SLOT_SCALE)
        hidden = self.stem(torch.cat([state, objects.flatten(1), words.to(state)], dim=1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        return self.head(hidden).unflatten(1, (self.config.chunk_size, -1))

    @torch.no_grad()
    def select_action(self, batch: dict[str, Any], **_: Any) -> Tensor:
        if not self._action_queue:
            chunk = self.predict_action_chunk(batch)[:, : self.config.n_action_steps]
            self._action_queue.extend(chunk.transpose(0, 1))
        return self._action_queue.popleft()

    def forward(self, batch: dict[str, Any]) -> tuple[Tensor, None]:
        errors = (self.predict_action_chunk(batch) - batch["action"]).abs().mean(dim=2)
        return errors[~batch["action_is_pad"]].mean(), None
