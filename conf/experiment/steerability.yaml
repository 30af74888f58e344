# @package _global_
# ReSteer's matrix: every ordered pair of libero_goal's tasks, at 20 switch steps, on 10 scenes.
# That is 18,000 episodes. Add sample=2000 for an estimate.
defaults:
  - override /env: resteer
  - override /policy: skilled
  - override /swap: at_steps

audit: sample
task:
  suite: libero_goal
  trials: 10
swap:
  task: all
  steps: [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 95]
  on_old_goal: continue
