# @package _global_
# Four scripted policies whose behaviour is known, on 60 cases of libero_object.
task:
  trials: 3
swap:
  n_decoys: 2
audit: none  # `galahad audit` can replay the sweep afterwards.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      policy: obedient,stubborn,hover,clutch
