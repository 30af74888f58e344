from dataclasses import dataclass, field

from lerobot.configs import NormalizationMode, PreTrainedConfig
from lerobot.optim import AdamWConfig


@PreTrainedConfig.register_subclass("word_mlp")
@dataclass
class WordMLPConfig(PreTrainedConfig):
    vocabulary: list[str] = field(default_factory=list)
    width: int = 256
    depth: int = 3
    chunk_size: int = 10
    n_action_steps: int = 5
    # Objects stay in metres: most never move, so dividing by their spread would amplify noise.
    normalization_mapping: dict[str, NormalizationMode] = field(
        default_factory=lambda: {
            "STATE": NormalizationMode.MEAN_STD,
            "ACTION": NormalizationMode.MEAN_STD,
        }
    )

    def validate_features(self) -> None:
        if self.robot_state_feature is None or self.env_state_feature is None:
            raise ValueError("word_mlp reads observation.state and observation.environment_state.")

    def get_optimizer_preset(self) -> AdamWConfig:
        return AdamWConfig(lr=3e-3, weight_decay=0.01)

    def get_scheduler_preset(self) -> None:
        return None

    @property
    def action_delta_indices(self) -> list[int]:
        return list(range(self.chunk_size))

    @property
    def observation_delta_indices(self) -> None:
        return None

    @property
    def reward_delta_indices(self) -> None:
        return None
