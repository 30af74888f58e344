# A small trained network that sees both cameras and reads the sentence. It knows libero_object only.
defaults:
  - override /env@_global_.env: tiny_vla
  - override /normalizer@_global_.normalizer: saved_processors

_target_: galahad.policies.tiny_vla.policy.TinyVLA
trained_on: deconfounded  # Which shipped network: deconfounded or confounded.
path: ""  # A checkpoint that `make measure NAME=study ARGS=--train-only` has trained, in place of the shipped one.
plugins: [galahad.policies.tiny_vla.configuration_tiny_vla]

# As for policy=lerobot.
device: cpu
cameras:
  agentview: observation.images.image
  wrist: observation.images.image2
zero_state: false  # Send zeros in place of the state.
require: {}
