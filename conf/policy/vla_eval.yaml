# A model server of vla-eval.
defaults:
  - override /env@_global_.env: vla_eval

_target_: galahad.policies.remote.vla_eval.VlaEvalClient
host: 127.0.0.1  # The server's name or address, or its URL.
port: 8000  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
api_key_env: null  # The environment variable that holds a key, if one is needed.
server_queue: null  # The server's chunk_size, which it doesn't report. Set it if you know it.
suite: ${task.suite}  # The suite that the server is told of.
checkpoint_suite: null  # The suite that the checkpoint is for, or any. Some servers need it.
cameras:  # The server's name for each camera; null sends none.
  agentview: agentview
  wrist: wrist
observation_params: {}  # Values that replace the server's: send_wrist_image, send_state, quat_no_antipodal.
check_action_spec: true  # Refuse a server that declares other actions than the contract's.
zero_state: false  # Send zeros in place of the state.
has_memory: true  # Whether the model remembers earlier queries, as some of these do.
require: {}  # Values that the serving record must have, such as {zero_state: true}.
