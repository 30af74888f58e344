# As in Isaac-GR00T's LIBERO evaluation, whose server resizes for itself. That evaluation lets no
# object settle. This one does, since lifts and moves are measured from where things come to rest.
defaults:
  - openpi
  - _self_

name: groot
resize: null
gripper: one_is_open
chunk_size: 8
suite_steps:
  libero_spatial: 720
  libero_object: 720
  libero_goal: 720
  libero_10: 720
  libero_90: 720
# Its results are from MuJoCo 3.3 or later: gr00t/eval/sim/LIBERO/setup_libero.sh took the newest
# when N1.6 came out, in December 2025.
collisions: native
