# One Slurm job for each job of a sweep.
# For example: galahad -m hydra/launcher=slurm hydra.launcher.partition=gpu
defaults:
  - submitit_slurm

timeout_min: 240  # Each job's time limit, in minutes.
cpus_per_task: 4  # Give each worker one core at least.
mem_gb: 16  # Each job's memory.
gpus_per_node: null  # 1 for a lerobot policy.
array_parallelism: 32  # The most jobs that run at once.
max_num_timeout: 10  # How often a job that reaches timeout_min is requeued, to go on where it was.
signal_delay_s: 120  # It is stopped this many seconds before that limit.
