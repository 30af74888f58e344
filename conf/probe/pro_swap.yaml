# @package _global_
# LIBERO-PRO's tasks in which objects have traded places.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.ProSuite
  kind: swap
