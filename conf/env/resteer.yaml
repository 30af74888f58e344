# As in ReSteer's steerability protocol. docs/switching.md lists what still differs.
_target_: galahad.sim.contract.Contract
name: resteer
render_size: 512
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
settle_action: [0, 0, 0, 0, 0, 0, 0]
chunk_size: 5
max_steps: 300
suite_steps: {}
fresh_budget: true
collisions: libccd  # It pins MuJoCo 3.2.3, in pyproject.toml.
seed: null
post_done: 0
language: auto
sentence_case: as_is
full_stop: as_is
wide_on: 0.1  # Metres: each goal is also recorded with `on` accepted this far off centre.
