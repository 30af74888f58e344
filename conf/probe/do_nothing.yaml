# Every action is zero, so the goal must stay false.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.DoNothing
