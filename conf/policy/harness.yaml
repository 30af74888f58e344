# Your own coding agent, which `galahad harness` sets up.
defaults:
  - shared/agent
  - shared/programs
  - _self_
  - override /env@_global_.env: agent

_target_: galahad.agents.harness.HarnessAgent
folder: ???
turns: 50  # The most programs that it may run in an episode.
prompt_suffix: ""  # Added to the prompt as it is.
