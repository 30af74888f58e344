# As in Isaac-GR00T's LIBERO evaluation, whose server resizes for itself. That evaluation lets no
# object settle. This one does, since lifts and moves are measured from where things come to rest.
defaults:
  - openpi
  - _self_

name: groot
resize: null
gripper: one_is_open
chunk_size: 8
max_steps: 720
