# @package _global_
# The same scenes, with the switch at each of seven steps.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      swap.step: 0,6,12,20,30,45,60
