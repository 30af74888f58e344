# @package _global_
# FastWAM. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  render_size: 256
  suite_steps: {libero_spatial: 300, libero_object: 300, libero_goal: 300, libero_10: 600}

policy:
  path: &path ZibinDong/fastwam_libero_uncond_2cam224
  device: cuda
  require: {type: fastwam}
  overrides: &overrides
    n_action_steps: 10
    dtype: float32  # The source has torch_dtype, which lerobot 0.7 ignores.
    tokenizer_model_id: google/umt5-xxl  # As vla-eval does; the saved path is its author's.
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/fastwam.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_spatial: 97.6, libero_object: 99.0, libero_goal: 95.0, libero_10: 94.0}
    trials: 50
    remark: >-
      The command beside its scores renders at 256 px, and another on that page at 224. vla-eval's
      README for its lerobot server reports 0 of 20 from lerobot 0.6.0's own evaluation.
    tried: false
