# As in openpi's LIBERO example.
_target_: galahad.sim.contract.Contract
name: openpi
render_size: 256
flip: rotate_180
wrist_flip: null
jpeg_quality: null
jpeg_decoder: accurate
resize: 224
resample: bilinear
crop_area: 1.0
channels: rgb
swap_cameras: false
state_layout: axis_angle
quaternion_sign: as_is
control: delta
action_layout: axis_angle
translation_scale: 1.0
rotation_scale: 1.0
gripper: as_is
settle_steps: 10
settle_action: [0, 0, 0, 0, 0, 0, -1]
chunk_size: 5
max_steps: null
suite_steps:
  libero_spatial: 220
  libero_object: 280
  libero_goal: 300
  libero_10: 520
  libero_90: 400
fresh_budget: true
collisions: libccd  # It pins MuJoCo 3.2.3, in examples/libero/requirements.txt.
seed: null
post_done: 0
language: auto
sentence_case: as_is
full_stop: as_is
