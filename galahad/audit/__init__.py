"""Replay in unmodified LIBERO, with no code from the rollout or the scoring."""
