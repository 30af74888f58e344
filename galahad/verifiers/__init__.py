"""Judges that watch an episode and may refute what the policy believes."""
