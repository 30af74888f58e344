# OpenVLA-OFT's vla-scripts/deploy.py.
defaults:
  - override /env@_global_.env: openvla_oft

_target_: galahad.policies.remote.openvla.OftClient
host: 127.0.0.1  # The server's name or address, or its URL.
port: 8777  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
server_crops: true  # The server's --center_crop.
suite: ${task.suite}  # The suite of the run.
checkpoint_suite: null  # The suite of the server's --unnorm_key, or any. It must be given.
cameras:  # The server's name for each camera; null sends none.
  agentview: full_image
  wrist: wrist_image
zero_state: false  # Send zeros in place of the state.
gripper: one_is_open  # How the server gives the gripper's value. env.gripper must be the same.
has_memory: false  # Whether the model remembers earlier queries.
require: {}  # Values that the serving record must have.
