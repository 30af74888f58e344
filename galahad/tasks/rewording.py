"""The one way to put a sentence in other words. Revisions and probes are both rewordings."""

from galahad.tasks.catalog import Task


class Rewording:
    """Changes nothing. The goal that a sentence is scored on is never a rewording's to change."""

    def reword(self, instruction: str, task: Task, seed: int) -> str:
        """The sentence to send in place of `instruction`. `seed` follows from the scene alone."""
        return instruction
