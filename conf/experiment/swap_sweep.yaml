# @package _global_
# All of libero_object with two decoys a scene, swapped early and late. Add policy=A,B for two arms.
task:
  trials: 5
swap:
  n_decoys: 2
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      swap.step: 12,20
