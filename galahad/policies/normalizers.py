"""The `normalizer` config group: where a checkpoint's statistics come from."""


class NoNormalizer:
    """For a policy that needs no statistics from galahad."""
