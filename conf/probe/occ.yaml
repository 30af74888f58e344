# OCC: every colour image is black.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.Occlusion
