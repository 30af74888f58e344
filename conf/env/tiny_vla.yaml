# What policy=tiny_vla was trained under: lerobot's contract, with smaller images.
defaults:
  - lerobot
  - _self_

name: tiny_vla
render_size: 128
collisions: native
