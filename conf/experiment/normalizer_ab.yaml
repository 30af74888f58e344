# @package _global_
# The same weights on the same scenes, with two sets of saved processors. For example:
#   galahad experiment=normalizer_ab policy.path=WEIGHTS normalizer.path=PROCESSORS_A,PROCESSORS_B
defaults:
  - override /policy: lerobot

hydra:
  mode: MULTIRUN

normalizer:
  path: ???
task:
  trials: 4
swap:
  n_decoys: 2
