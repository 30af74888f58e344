# One Slurm job for each job of a sweep: galahad -m hydra/launcher=slurm hydra.launcher.partition=gpu
defaults:
  - submitit_slurm

timeout_min: 240
cpus_per_task: 4
mem_gb: 16
gpus_per_node: null  # 1 for a lerobot policy.
array_parallelism: 32
max_num_timeout: 10  # How often a job that reaches timeout_min is requeued, to go on where it was.
signal_delay_s: 120  # It is stopped this many seconds before that limit.
