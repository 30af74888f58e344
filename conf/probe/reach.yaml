# @package _global_
# Nothing changes: the baseline for the other probes.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.Probe
