# Isaac-GR00T's run_gr00t_server.py, N1.6 or later.
defaults:
  - override /env@_global_.env: groot

_target_: galahad.policies.remote.groot.GrootClient
host: 127.0.0.1  # The server's name or address, or its URL.
port: 5555  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
api_key_env: null  # The environment variable that holds a key, if one is needed.
sim_wrapper: true  # Whether the server was started with --use-sim-policy-wrapper.
suite: ${task.suite}  # The suite of the run.
checkpoint_suite: null  # The suite that the checkpoint is for, or any. It must be given.
cameras:  # The server's name for each camera; null sends none.
  agentview: image
  wrist: wrist_image
zero_state: false  # Send zeros in place of the state.
gripper: one_is_open  # How the server gives the gripper's value. env.gripper must be the same.
has_memory: false  # Whether the model remembers earlier queries.
require: {}  # Values that the serving record must have.
