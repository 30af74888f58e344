# @package _global_
# LIBERO-PRO's rewording of each task.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.ProSuite
  kind: lan  # The ending of the LIBERO-PRO suite's name.
