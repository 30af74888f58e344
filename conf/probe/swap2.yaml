# @package _global_
# From step 0 the instruction names another object in the scene.
defaults:
  - override /swap: from_start

swap:
  untrained: true  # Any other object, whether or not a task of the suite moves it.

probe:
  _target_: galahad.experiment.probe.Probe
