# @package _global_
# LIBERO-PRO's objects of another colour or size.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.ProSuite
  kind: object
