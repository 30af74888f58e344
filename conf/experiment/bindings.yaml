# @package _global_
# Right and wrong choices of object in equal numbers, on which `galahad verify` measures a judge.
# Each episode ends soon after its first grasp.
defaults:
  - override /policy: misled
  - override /swap: from_start

task:
  trials: [25, 26, 27]
swap:
  n_decoys: 3
env:
  max_steps: 70
audit: none

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy.mistakes: 0,1
