# @package _global_
# GR00T N1.7, with each suite's own weights. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path nvidia/gr00t17-lerobot-${task.suite}-640
  device: cuda
  suite: ${task.suite}
  checkpoint_suite: ${task.suite}
  require: {type: groot}
  overrides: &overrides
    embodiment_tag: libero_sim
    base_model_path: nvidia/GR00T-N1.7-3B  # As vla-eval does; the saved path is its author's.
  cameras:
    agentview: observation.images.image
    wrist: observation.images.wrist_image
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/groot.mdx
    path: *path
    overrides: *overrides
    success: {libero_spatial: 95, libero_object: 100, libero_goal: 98, libero_10: 93}
    remark: >-
      The source calls its scores preliminary. Its command is for weights in NVIDIA's layout, so
      the cameras and base_model_path follow vla-eval's config for these.
    tried: false
