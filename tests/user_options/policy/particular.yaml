# @package _global_
# It brings a contract, as a checkpoint's option does.
defaults:
  - override /env: lerobot

env:
  render_size: 32
  flip: vertical
  gripper: inverted

policy:
  _target_: particular.Particular
