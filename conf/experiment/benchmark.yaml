# @package _global_
# The plain benchmark: no swap, and all 50 init states of each task of the four usual suites.
defaults:
  - override /swap: none
task:
  suite: [libero_spatial, libero_object, libero_goal, libero_10]
  trials: 50
