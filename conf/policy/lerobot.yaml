# A lerobot checkpoint of your own. See docs/models.md.
defaults:
  - override /env@_global_.env: lerobot
  - override /normalizer@_global_.normalizer: saved_processors

_target_: galahad.policies.lerobot.policy.LeRobotPolicy
path: ???  # The weights: a folder, or a hub name such as owner/name or owner/name@revision.
config: null  # Where config.json is, if not with the weights. Processors: see normalizer.path.
overrides: {}  # Values of config.json to replace, such as +policy.overrides.num_steps=5.
device: cpu  # cpu, cuda or cuda:N

# The checkpoint's input for each camera: a name, null for none, or names of which it may have one.
cameras:
  agentview: [observation.images.image, observation.images.agentview]
  wrist: [observation.images.image2, observation.images.wrist_image, observation.images.wrist]
unused_cameras: []  # Image inputs that the checkpoint lists, but was trained without.
objects: null  # The objects in observation.environment_state, which make it privileged.

zero_state: false  # Send zeros in place of the state.
require: {}  # Values that the serving record must have, such as +policy.require.zero_state=true.
plugins: []  # Modules to import, which register policy types of your own.
trust_remote_code: false  # Whether the checkpoint may run code that it names.
