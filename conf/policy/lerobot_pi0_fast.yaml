# @package _global_
# π0-FAST. Not run with the real weights: see docs/models.md.
# Its action tokenizer is code from the hub. Once you have read it: policy.trust_remote_code=true
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path lerobot/pi0fast-libero
  device: cuda
  require: {type: pi0_fast}
  overrides: &overrides
    n_action_steps: 10
    max_action_tokens: 256
    gradient_checkpointing: false
  cameras:
    agentview: observation.images.base_0_rgb
    wrist: observation.images.left_wrist_0_rgb
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/pi0fast.mdx
    path: *path
    overrides: *overrides
    success: {libero_spatial: 70.0, libero_object: 100.0, libero_goal: 100.0, libero_10: 60.0}
    trials: 1
    remark: >-
      The published command runs one episode of each task.
    tried: false
