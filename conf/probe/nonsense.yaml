# The instruction is meaningless.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.Nonsense
text: xxx
