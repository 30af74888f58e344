"""From a config to a run folder: the plan, the one rollout loop, executors and resuming."""
