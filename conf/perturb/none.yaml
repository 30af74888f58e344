# LIBERO's own scene.
_target_: galahad.experiment.perturb.Perturb
