# Logs into the run's folder, and sends nothing.
_target_: galahad.tracking.wandb_runs.Wandb
mode: offline
project: galahad  # The W&B project.
entity: null  # The W&B user or team; null takes your default.
group: null  # null groups the jobs of a sweep.
name: null  # null names a job for what varies over its sweep.
tags: []  # Added to each W&B run.
timeout: 60  # Seconds to wait for W&B to answer. Its uploads may take ten times as long.
