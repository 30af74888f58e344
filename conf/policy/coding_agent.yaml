# A language model that writes programs, which run in a sandbox. See docs/agents.md.
defaults:
  - shared/agent
  - shared/programs
  - shared/model
  - _self_
  - override /env@_global_.env: agent

_target_: galahad.agents.coding.CodingAgent
turns: 50  # The most replies of the model in an episode.
