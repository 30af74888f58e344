# @package _global_
# The reference programs, in the sandbox, on held-out initial states.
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
  trials: 25-49
audit: positives
