# @package _global_
# MolmoAct2. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  settle_steps: 50  # The source's text says so, though its command leaves it out.

policy:
  path: &path allenai/MolmoAct2-LIBERO-LeRobot
  device: cuda
  require: {type: molmoact2}
  overrides: &overrides
    inference_action_mode: continuous
    dtype: bfloat16
    enable_inference_cuda_graph: true
    per_episode_seed: false
  cameras:
    agentview: observation.images.image
    wrist: observation.images.wrist_image
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/molmoact2.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_spatial: 98.4, libero_object: 100.0, libero_goal: 98.0, libero_10: 96.6}
    trials: 50
    remark: >-
      The published command has per_episode_seed=true, which galahad can't use, since it seeds
      each episode itself.
    tried: false
