# @package _global_
# DM0.5. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  render_size: 256

policy:
  path: &path lerobot/dm05_libero
  device: cuda
  require: {type: dm05}
  cameras:
    agentview: observation.images.front
    wrist: observation.images.wrist
  published:
    source: https://github.com/huggingface/lerobot/blob/1de18b314787/docs/source/dm05.mdx
    path: *path
    env: *env
    success: {libero_spatial: 98.0, libero_object: 100.0, libero_goal: 100.0, libero_10: 96.0}
    trials: 5
    tried: false
