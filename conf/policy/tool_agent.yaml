# A language model that moves the robot by calling tools. See docs/agents.md.
defaults:
  - shared/agent
  - shared/model
  - _self_
  - override /env@_global_.env: agent

_target_: galahad.agents.tool_calling.ToolAgent
max_tool_calls: 750  # The most calls in an episode. The step budget is env.max_steps.
keep_views: 3  # How many of the latest looks keep their images in the prompt.
