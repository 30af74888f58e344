# Nothing changes: the baseline for the other probes.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.Probe
