_target_: galahad.experiment.probe.Probe
