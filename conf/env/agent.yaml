# For language-model agents, which choose one action at a time and size their own images.
defaults:
  - galahad
  - _self_

name: agent
chunk_size: 1
max_steps: 500
