# As in ReSteer's steerability protocol. docs/steerability.md lists what still differs.
_target_: galahad.sim.contract.Contract
name: resteer
render_size: 512
flip: rotate_180
jpeg_quality: null
resize: 224
resample: bilinear
crop_area: 1.0
state_layout: axis_angle
gripper: as_is
settle_steps: 10
settle_action: [0, 0, 0, 0, 0, 0, 0]
chunk_size: 5
max_steps: 300
suite_steps: {}
post_done: 0
language: auto
wide_on: 0.1
