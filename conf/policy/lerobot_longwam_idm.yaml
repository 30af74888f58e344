# @package _global_
# Long-WAM, IDM. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  render_size: 256
  suite_steps: {libero_spatial: 300, libero_object: 300, libero_goal: 300, libero_10: 600}

policy:
  path: &path Efficient-Large-Model/Long-WAM-LIBERO-IDM-LeRobot@92f09103e0393b09b06a439895c800a0a198ba57
  device: cuda
  require: {type: longwam}
  overrides: &overrides
    dtype: bfloat16
  published:
    source: https://github.com/huggingface/lerobot/blob/364cc93c5c9b/docs/source/longwam.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_spatial: 99.4, libero_object: 99.8, libero_goal: 97.8, libero_10: 99.0}
    trials: 50
    tried: false
