# lerobot's contract with smaller images, on which policy=tiny_vla was trained.
defaults:
  - lerobot
  - _self_

name: tiny_vla
render_size: 128
collisions: native
