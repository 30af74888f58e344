# @package _global_
# Four scripted policies whose behaviour is known, on 60 switches of libero_object.
task:
  trials: 3
swap:
  n_decoys: 2
env:
  post_done: 20  # So that the sweep can be rescored with detector=settled.
audit: none  # `galahad audit` can replay the sweep afterwards.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: obedient,stubborn,hover,clutch
