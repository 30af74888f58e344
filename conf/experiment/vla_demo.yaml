# @package _global_
# Two trained networks, told at step 12 to take the orange juice rather than the milk.
defaults:
  - override /policy: tiny_vla

task:
  names: [milk]
  trials: [25]  # An initial state that neither was trained on.
swap:
  to: orange_juice_1
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: tiny_vla,tiny_vla_confounded
