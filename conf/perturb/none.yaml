# Changes nothing.
_target_: galahad.experiment.perturb.Perturb
