# One Slurm job for each job of a sweep: galahad -m hydra/launcher=slurm hydra.launcher.partition=gpu
defaults:
  - submitit_slurm

timeout_min: 240
cpus_per_task: 4
mem_gb: 16
gpus_per_node: null  # 1 for a lerobot policy.
array_parallelism: 32
