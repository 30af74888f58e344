# @package _global_
# LIBERO-Plus, from your own copy in task.folder. Each of its tasks is run once.
defaults:
  - override /swap: none
task:
  suite: [libero_spatial, libero_object, libero_goal, libero_10]
  trials: all
  prompts: clean
