# @package _global_
# X-VLA. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  control: absolute
  suite_steps:
    libero_spatial: 800
    libero_object: 800
    libero_goal: 800
    libero_10: 800
    libero_90: 800

policy:
  path: &path lerobot/xvla-libero
  device: cuda
  require: {type: xvla}
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/xvla.mdx
    path: *path
    env: *env
    remark: >-
      It gives 93 % for LIBERO as a whole.
    tried: false
