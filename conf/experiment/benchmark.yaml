# @package _global_
# The plain benchmark: no swap, and all 50 init states of each task of the suite.
defaults:
  - override /swap: none
task:
  trials: 50
