defaults:
  - shared/agent
  - shared/programs
  - shared/model
  - _self_
  - override /env@_global_.env: agent

_target_: galahad.agents.coding.CodingAgent
turns: 50
