# @package _global_
# Every colour image is black.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.Occlusion
