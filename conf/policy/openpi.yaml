# A server of openpi's protocol, such as openpi's serve_policy.py or `galahad serve`.
defaults:
  - override /env@_global_.env: openpi

_target_: galahad.policies.remote.openpi.OpenpiClient
host: 127.0.0.1  # The server's name or address, or its URL.
port: 8000  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
api_key_env: OPENPI_API_KEY  # The environment variable that holds a key, if one is needed.
suite: ${task.suite}  # The suite of the run.
checkpoint_suite: null  # The suite that the checkpoint is for, or any. `galahad serve` may know.
check_contract: true  # Refuse another contract than the one that `galahad serve` was given.
cameras:  # The server's name for each camera; null sends none.
  agentview: observation/image
  wrist: observation/wrist_image
state_key: observation/state  # The server's name for the robot's state.
prompt_key: prompt  # The server's name for the instruction.
zero_state: false  # Send zeros in place of the state.
has_memory: false  # Whether the model remembers earlier queries. `galahad serve` says so itself.
require: {}  # Values that the serving record must have, such as {zero_state: true}.
