# @package _global_
# Long-WAM, COD. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  render_size: 256
  suite_steps: {libero_spatial: 300, libero_object: 300, libero_goal: 300, libero_10: 600}

policy:
  path: &path Efficient-Large-Model/Long-WAM-LIBERO-COD-LeRobot@8d5ff0fc4aabf926179ddecf1c57469867047272
  device: cuda
  require: {type: longwam}
  overrides: &overrides
    dtype: bfloat16
  published:
    source: https://github.com/huggingface/lerobot/blob/364cc93c5c9b/docs/source/longwam.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_spatial: 98.6, libero_object: 99.6, libero_goal: 98.2, libero_10: 97.4}
    trials: 50
    tried: false
