# As in the first OpenVLA's LIBERO evaluation: the same images as OFT, and one action a query.
defaults:
  - openvla
  - _self_

name: openvla_base
chunk_size: 1
