# @package _global_
# OCC: every colour image is black.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.Occlusion
