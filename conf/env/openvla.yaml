# As in OpenVLA-OFT's LIBERO evaluation.
_target_: galahad.sim.contract.Contract
name: openvla
render_size: 256
flip: rotate_180
wrist_flip: null
jpeg_quality: 95
jpeg_decoder: accurate
resize: 224
resample: lanczos
crop_area: 0.9  # Set it to 1 if your policy crops for itself.
channels: rgb
swap_cameras: false
state_layout: axis_angle
quaternion_sign: as_is
control: delta
action_layout: axis_angle
translation_scale: 1.0
rotation_scale: 1.0
gripper: one_is_open
settle_steps: 10
settle_action: [0, 0, 0, 0, 0, 0, -1]
chunk_size: 8
max_steps: null
suite_steps:
  libero_spatial: 220
  libero_object: 280
  libero_goal: 300
  libero_10: 520
  libero_90: 400
fresh_budget: true
# libero_requirements.txt pins no MuJoCo. OpenVLA's results came out in September 2024, and OFT's
# on the day after MuJoCo 3.3.0, so both are from 3.2 or earlier. A new install gets native.
collisions: libccd
seed: null
post_done: 0
language: auto
sentence_case: as_is
full_stop: as_is
