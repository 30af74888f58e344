# Workers on a Ray cluster, which needs the `ray` extra here and galahad on every node.
_target_: galahad.workers.ray_cluster.RayExecutor
address: null  # A running cluster, such as auto or HOST:6379; null starts one here for the run.
workers: 2  # Processes that run episodes.
batch: 1  # Episodes in flight over the workers, for one copy of a policy that can batch.
min_batch: null  # Call the policy once this many wait, while the others step. null waits for all.
retries: 2  # Further attempts at an episode whose worker died or hung.
timeout: 3900  # Seconds after which an episode, with its controls, counts as hung.
gpus_per_worker: 0  # What Ray sets aside for each worker; it may be a fraction.
models: null  # Copies of a batching policy, each with its own workers and batch. null keeps one here.
gpus_per_model: 1  # What Ray sets aside for each of those copies.
runtime_env: {}  # Ray's own, such as {working_dir: my_options} to ship your classes.
