# As in starVLA's LIBERO evaluation.
defaults:
  - openpi
  - _self_

name: starvla
gripper: one_is_open
chunk_size: null  # The server's action_chunk_size.
