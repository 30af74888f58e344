"""A small language-conditioned network, as the lerobot policy type `word_mlp`.

lerobot finds a policy's parts by the names of these modules.
"""

from study.network.configuration_word_mlp import WordMLPConfig

__all__ = ["WordMLPConfig"]
