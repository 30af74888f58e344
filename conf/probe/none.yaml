# Changes nothing.
_target_: galahad.experiment.probe.Probe
