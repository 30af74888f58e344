# As in X-VLA's own LIBERO client, for the bare model. vla-eval's server and lerobot's env
# processors convert for themselves, and need only env.control=absolute.
_target_: galahad.sim.contract.Contract
name: xvla
render_size: 256
flip: rotate_180
wrist_flip: none
jpeg_quality: null
jpeg_decoder: accurate
resize: null
resample: bilinear
crop_area: 1.0
channels: rgb
swap_cameras: false
state_layout: rot6d
quaternion_sign: as_is
control: absolute
action_layout: rot6d
translation_scale: 1.0
rotation_scale: 1.0
gripper: one_is_closed
settle_steps: 10
settle_action: [0, 0, 0, 0, 0, 0, -1]
chunk_size: 30
max_steps: null
suite_steps:
  libero_spatial: 800
  libero_object: 800
  libero_goal: 800
  libero_10: 900
  libero_90: 800
fresh_budget: true
collisions: libccd  # Its evaluation/libero/README.md sets up Python 3.8, and so MuJoCo 3.2.3.
seed: null
post_done: 0
language: auto
sentence_case: as_is
full_stop: as_is
