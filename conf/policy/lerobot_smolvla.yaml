# @package _global_
# SmolVLA. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

policy:
  path: &path lerobot/smolvla_libero
  device: cuda
  require: {type: smolvla}
  overrides: &overrides
    empty_cameras: 1
  cameras:
    agentview: observation.images.camera1
    wrist: observation.images.camera2
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/.github/workflows/benchmark_tests.yml
    path: *path
    overrides: *overrides
    tried: false
