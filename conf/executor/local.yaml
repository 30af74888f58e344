# Worker processes on this machine.
_target_: galahad.workers.local.LocalExecutor
workers: 1  # Processes that run episodes.
batch: 1  # Episodes in flight over the workers, for one copy of a policy that can batch.
min_batch: null  # Call the policy once this many wait, while the others step. null waits for all.
retries: 2  # Further attempts at an episode whose worker died or hung.
timeout: 3900  # Seconds after which an episode, with its controls, counts as hung.
gpus: null  # GPUs to deal out to the workers in turn, such as [0,1], counted within CUDA_VISIBLE_DEVICES.
