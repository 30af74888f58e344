# @package _global_
# Two scripted policies, told at step 12 to take the orange juice rather than the milk.
defaults:
  - override /default_env: galahad

task:
  names: [milk]
  trials: [0]
swap:
  to: orange_juice_1
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: obedient,stubborn
