# @package _global_
# Cosmos3 Edge, for libero_10. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

task:
  suite: libero_10

env: &env
  render_size: 256

policy:
  path: &path lerobot/Cosmos3-Edge-Policy-LIBERO_10
  device: cuda
  suite: ${task.suite}
  checkpoint_suite: libero_10
  require: {type: cosmos3_edge}
  overrides: &overrides
    dtype: bfloat16
  published:
    source: https://github.com/huggingface/lerobot/blob/3018415b57cb/docs/source/cosmos3.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_10: 95.2}
    trials: 50
    tried: false
