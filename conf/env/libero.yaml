# LIBERO as most papers run it, for a policy with no contract of its own.
# See docs/contracts.md.
_target_: galahad.sim.contract.Contract
name: libero  # The contract's name in reports.
render_size: 256  # The side of each camera's frame, in pixels.
# How LIBERO's upside-down frame is flipped: rotate_180, vertical, horizontal or none.
flip: rotate_180
wrist_flip: null  # The same for the wrist camera; null follows flip.
jpeg_quality: null  # 1 to 100 passes each image through JPEG; null doesn't.
jpeg_decoder: accurate  # accurate is Pillow's, and fast is TensorFlow's default.
resize: null  # The side of the policy's images, in pixels; null keeps render_size.
resample: bilinear  # The filter that resizes them.
crop_area: 1.0  # The share of the image's area that is kept, from the middle.
channels: rgb  # rgb or bgr.
swap_cameras: false  # Whether each camera's image goes under the other's name.
state_layout: axis_angle  # axis_angle, quaternion, quaternion_wxyz, rot6d or joints.
quaternion_sign: as_is  # The sign of the hand's quaternion: as_is, negated or positive_w.
control: delta  # delta for motions, or absolute for poses to move to.
action_layout: axis_angle  # axis_angle (7 values), or rot6d (10 values) with absolute control.
translation_scale: 1.0  # A factor on a delta's translation. LIBERO reads 1 as 5 cm.
rotation_scale: 1.0  # A factor on a delta's rotation. LIBERO reads 1 as 0.5 rad.
gripper: as_is  # What the last value means: as_is, inverted, one_is_open or one_is_closed.
settle_steps: 10  # Steps before the first query, in which the objects come to rest.
settle_action: [0, 0, 0, 0, 0, 0, -1]  # The action of those steps.
chunk_size: 10  # Actions that run for each query; null takes the policy's own number.
max_steps: null  # The step budget of a whole episode; null takes it from suite_steps.
suite_steps:  # Each suite's step budget; `other` also covers your own tasks.
  libero_spatial: 220
  libero_object: 280
  libero_goal: 300
  libero_10: 520
  libero_90: 400
  other: 400
fresh_budget: true  # Whether each new instruction gets the suite's budget afresh.
collisions: libccd  # libccd, as in MuJoCo up to 3.2, or native, as in later versions.
seed: null  # A fixed seed for the fixtures' poses, such as openpi's 7; null varies by scene.
post_done: 0  # Steps that an episode runs on after its goal is reached.
language: auto  # Where the sentence comes from: bddl, filename or auto.
sentence_case: as_is  # as_is, lower or capitalized.
full_stop: as_is  # as_is, add or drop.
