# As in the Galahad authors' swap experiment. docs/contracts.md explains each key.
_target_: galahad.sim.contract.Contract
name: galahad
render_size: 256
flip: rotate_180
wrist_flip: null
jpeg_quality: null
resize: null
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
settle_steps: 50
settle_action: [0, 0, 0, 0, 0, 0, 0]
chunk_size: 10
max_steps: 400
suite_steps: {}
post_done: 20
language: bddl
sentence_case: as_is
full_stop: as_is
