# @package _global_
# VLA-JEPA. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path lerobot/VLA-JEPA-LIBERO
  device: cuda
  require: {type: vla_jepa}
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/vla_jepa.mdx
    path: *path
    success: {libero_spatial: 95.0, libero_object: 100.0, libero_goal: 98.0, libero_10: 93.0}
    trials: 10
    remark: >-
      Its table's counts disagree with its rates: 93 of 100 for libero_spatial, and 96 of 100 for
      libero_10.
    tried: false
