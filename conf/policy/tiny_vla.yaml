# A small network, trained on libero_object only, that sees both cameras and reads the sentence.
defaults:
  - override /env@_global_.env: tiny_vla
  - override /normalizer@_global_.normalizer: saved_processors

_target_: galahad.policies.tiny_vla.policy.TinyVLA
trained_on: deconfounded  # Which shipped network: deconfounded or confounded.
path: ""  # A checkpoint from `make measure NAME=study ARGS=--train-only`, in place of that one.
# The rest are as for policy=lerobot.

plugins: [galahad.policies.tiny_vla.configuration_tiny_vla]

device: cpu
cameras:
  agentview: observation.images.image
  wrist: observation.images.image2
zero_state: false
require: {}
