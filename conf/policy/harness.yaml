# `galahad harness` sets this up.
defaults:
  - shared/agent
  - shared/programs
  - _self_
  - override /env@_global_.env: agent

_target_: galahad.agents.harness.HarnessAgent
folder: ???
turns: 50
prompt_suffix: ""
