# @package _global_
# LingBot-VA, for libero_10. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

task:
  suite: libero_10

env: &env
  render_size: 128

policy:
  path: &path lerobot/lingbot_va_libero_long
  device: cuda
  suite: ${task.suite}
  checkpoint_suite: libero_10
  require: {type: lingbot_va}
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/lingbot_va.mdx
    path: *path
    env: *env
    tried: false
