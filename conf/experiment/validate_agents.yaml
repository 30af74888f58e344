# @package _global_
# The frozen reference programs on the held-out rows, through the sandbox and the daemon.
# conf/reference/ gives each program its tier and its tasks.
defaults:
  - /reference: t0_stove
  - override /policy: reference
  - override /swap: none

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reference: glob(*)

task:
  trials: [25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49]
audit: positives
