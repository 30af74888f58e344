# @package _global_
# The plain benchmark: no switch, and all 50 initial states of each task of the four usual suites.
defaults:
  - override /swap: none
task:
  suite: [libero_spatial, libero_object, libero_goal, libero_10]
  trials: 50
