# @package _global_
# EVO1. Not run with the real weights: see docs/models.md.
defaults:
  - /policy/lerobot@policy
  - _self_

env: &env
  render_size: 448

policy:
  path: &path zuoxingdong/evo1_libero@515921f4a2c1d3f3ad523721eafa26fdf2af315b
  device: cuda
  require: {type: evo1}
  overrides: &overrides
    vlm_model_name: OpenGVLab/InternVL3-1B-hf
    use_amp: true
    dtype: bfloat16  # The source has vlm_dtype, which lerobot 0.7 ignores.
    use_flash_attn: false
    enable_gradient_checkpointing: false
    vlm_num_layers: 14
    image_resolution: [448, 448]
    max_text_length: 1024
    chunk_size: 50
    n_action_steps: 14
    max_state_dim: 24
    max_action_dim: 24
    num_inference_timesteps: 32
    postprocess_action_dim: 7
    binarize_gripper: true
    gripper_threshold: 0.0
    gripper_below_threshold_value: -1.0
    gripper_above_threshold_value: 1.0
  published:
    source: https://github.com/huggingface/lerobot/blob/7427f31801f9/docs/source/evo1.mdx
    path: *path
    overrides: *overrides
    env: *env
    success: {libero_spatial: 97.0, libero_object: 99.2, libero_goal: 96.6, libero_10: 93.8}
    trials: 50
    tried: false
