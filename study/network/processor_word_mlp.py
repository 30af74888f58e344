from typing import Any

from lerobot.processor.factory import make_default_pre_post_processors


def make_word_mlp_pre_post_processors(config: Any, dataset_stats: Any = None) -> tuple[Any, Any]:
    return make_default_pre_post_processors(config, dataset_stats)
