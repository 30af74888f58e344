# For OpenVLA-OFT's server, which compresses, resizes and crops each image itself.
defaults:
  - openvla
  - _self_

name: openvla_oft
jpeg_quality: null
resize: null
crop_area: 1.0
