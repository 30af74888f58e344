# As in the first OpenVLA's LIBERO evaluation. It has OFT's image steps, and one action a query.
defaults:
  - openvla
  - _self_

name: openvla_base
jpeg_decoder: fast  # TensorFlow's.
chunk_size: 1
