# OpenVLA's vla-scripts/deploy.py.
defaults:
  - override /env@_global_.env: openvla_base

_target_: galahad.policies.remote.openvla.OpenVlaClient
host: 127.0.0.1  # Or an http:// URL.
port: 8000  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
unnorm_key: null  # Whose statistics scale the actions, if the checkpoint has several data sets'.
cameras:  # The server's name for each; null sends none.
  agentview: image
  wrist: null
gripper: one_is_open  # How the server gives it. env.gripper must be the same.
has_memory: false  # Whether the model remembers earlier queries.
require: {}  # Values that the serving contract must have.
