# @package _global_
# π0. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path lerobot/pi0_libero_finetuned
  device: cuda
  require: {type: pi0}
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/README.md
    path: *path
    remark: >-
      vla-eval's README for its lerobot server reports 0 of 10 for these weights.
    tried: false
