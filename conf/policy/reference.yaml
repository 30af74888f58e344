# Scripted: one fixed program, run as a coding agent's would be. See docs/agents.md.
defaults:
  - shared/agent
  - shared/programs
  - _self_
  - override /env@_global_.env: agent

_target_: galahad.agents.reference.ReferenceAgent
program: t1_basket  # A name in galahad/agents/references/, or the path of a .py file.
