# @package _global_
# Cosmos3 Edge. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  render_size: 256

policy:
  path: &path lerobot/Cosmos3-Edge-Policy-LIBERO
  device: cuda
  require: {type: cosmos3_edge}
  overrides: &overrides
    dtype: bfloat16
  published:
    source: https://github.com/huggingface/lerobot/blob/3018415b57cb/docs/source/cosmos3.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_spatial: 98.6, libero_object: 99.4, libero_goal: 97.2, libero_10: 96.6}
    trials: 50
    tried: false
