# @package _global_
# π0.5. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path lerobot/pi05_libero_finetuned
  device: cuda
  require: {type: pi05}
  overrides: &overrides
    n_action_steps: 10
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/libero.mdx
    path: *path
    overrides: *overrides
    success: {libero_spatial: 97.0, libero_object: 99.0, libero_goal: 98.0, libero_10: 96.0}
    trials: 10
    remark: >-
      lerobot's page on π0.5 names the checkpoint behind these scores pi05_libero_finetuned_v044.
    tried: false
