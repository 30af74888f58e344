# As in the Galahad authors' swap experiment. docs/contracts.md explains each key.
_target_: galahad.sim.contract.Contract
name: galahad
render_size: 256
flip: rotate_180
jpeg_quality: null
resize: null
resample: bilinear
crop_area: 1.0
state_layout: axis_angle
gripper: as_is
settle_steps: 50
settle_action: [0, 0, 0, 0, 0, 0, 0]
chunk_size: 10
max_steps: 400
suite_steps: {}
post_done: 20
language: bddl
