# LIBERO-PRO's objects of another colour or size.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.Perturbation
kind: object
