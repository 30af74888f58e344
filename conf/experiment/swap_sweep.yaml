# @package _global_
# All of libero_object with two new objects a scene, early and late. Add policy=A,B to compare.
task:
  trials: 5
swap:
  n_decoys: 2
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      swap.step: 12,20
