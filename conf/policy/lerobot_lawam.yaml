# @package _global_
# LaWAM. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path jialei02/lawam-libero-sft-lerobot
  device: cuda
  require: {type: lawam}
  published:
    source: https://github.com/huggingface/lerobot/blob/0646ec0c394d/docs/source/lawam.mdx
    path: *path
    success: {libero_spatial: 98.4, libero_object: 99.6, libero_goal: 98.0, libero_10: 98.0}
    trials: 50
    tried: false
