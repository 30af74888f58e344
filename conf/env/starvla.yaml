# As in starVLA's LIBERO evaluation.
defaults:
  - openpi
  - _self_

name: starvla
gripper: one_is_open
chunk_size: null  # The server's action_chunk_size.
collisions: libccd  # It pins MuJoCo 3.2.3, in examples/simBenchmarks/LIBERO/README.md.
