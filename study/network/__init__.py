"""`word_mlp`, the privileged network that release 0.1.0's study trained, as a lerobot policy type.

Nothing trains it any more. Its checkpoints and run folders load it by this module's name, and
lerobot finds a policy's parts by the names of the modules here.
"""

from study.network.configuration_word_mlp import WordMLPConfig

__all__ = ["WordMLPConfig"]
