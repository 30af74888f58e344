"""Playing a plan: the one rollout loop, the policy that it asks, and a run from end to end."""
