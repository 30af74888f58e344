# OpenVLA's vla-scripts/deploy.py.
defaults:
  - override /env@_global_.env: openvla_base

_target_: galahad.policies.remote.openvla.OpenVlaClient
host: 127.0.0.1  # The server's name or address, or its URL.
port: 8000  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
unnorm_key: null  # The name of the checkpoint's statistics; null tries SUITE and SUITE_no_noops.
suite: ${task.suite}  # The suite of the run.
checkpoint_suite: null  # Whose statistics to ask for, if not task.suite's; any allows every suite.
cameras:  # The server's name for each camera; null sends none.
  agentview: image
  wrist: null
gripper: one_is_open  # How the server gives the gripper's value. env.gripper must be the same.
has_memory: false  # Whether the model remembers earlier queries.
require: {}  # Values that the serving record must have.
