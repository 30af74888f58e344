# @package _global_
# Every action is zero, so the goal must stay false.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.DoNothing
