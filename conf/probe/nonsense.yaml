# @package _global_
# The instruction is meaningless.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.Nonsense
  text: xxx  # What the policy is told instead.
