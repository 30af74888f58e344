# @package _global_
# ReSteer's matrix: every ordered pair of libero_goal's tasks, at 20 switch steps, on 10 scenes.
# That is 18,000 episodes. Add sample=2000 for an estimate.
defaults:
  - override /policy: skilled
  - override /swap: at_steps  # The steps are its default, so that another schedule can take its place.

env:  # ReSteer's protocol. The policy keeps its own images, state, actions and chunks.
  max_steps: 300
  settle_steps: 10
  settle_action: [0, 0, 0, 0, 0, 0, 0]
  collisions: libccd
  post_done: 0
  wide_on: 0.1

policy_seed: per_scene  # So that a scene's 180 episodes branch from one prefix.
task:
  suite: libero_goal
  trials: 10
swap:
  task: all
  on_old_goal: continue
