# Sends the log to a W&B server.
_target_: galahad.tracking.wandb_runs.Wandb
mode: online
project: galahad
entity: null
group: null  # null groups the jobs of a sweep.
name: null  # null names a job for what varies over its sweep.
tags: []
timeout: 60  # Seconds to wait for W&B to answer. Its uploads may take ten times as long.
