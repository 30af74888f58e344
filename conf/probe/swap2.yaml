# @package _global_
# SWAP2: from step 0 the instruction names another object in the scene.
defaults:
  - override /swap: from_start

probe:
  _target_: galahad.experiment.probe.Probe
