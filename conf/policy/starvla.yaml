# starVLA's deployment/model_server/server_policy.py.
defaults:
  - override /env@_global_.env: starvla

_target_: galahad.policies.remote.starvla.StarVlaClient
host: 127.0.0.1  # The server's name or address, or its URL.
port: 10093  # The server's port.
timeout: 300  # Seconds for each reply. The first may include compiling the model.
api_key_env: null  # The environment variable that holds a key, if one is needed.
unnorm_key: null  # Whose statistics scale the actions, if the checkpoint has several data sets'.
num_ddim_steps: 10  # Denoising steps, which are sent with each request.
suite: ${task.suite}  # The suite of the run.
checkpoint_suite: null  # The suite that the checkpoint is for, or any; null asks the server.
use_canonical_forward: null  # As the server was started. The released PI checkpoint needs false.
check_image_size: true  # Refuse another size of image than the checkpoint was trained on.
cameras:  # The server takes them in this order, without their names; null sends none.
  agentview: primary
  wrist: wrist
gripper: one_is_open  # How the server gives the gripper's value. env.gripper must be the same.
has_memory: false  # Whether the model remembers earlier queries.
require: {}  # Values that the serving record must have.
