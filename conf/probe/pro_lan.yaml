# LIBERO-PRO's rewording of each task.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.Perturbation
kind: lan
