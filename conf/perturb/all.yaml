# The unperturbed scene and each of these kinds, in one run and so with one load of the model.
_target_: galahad.experiment.perturb.AllKinds
kinds: [camera, light, texture, noise, robot]
level: [1, 2, 3, 4, 5]  # A list, or one level.
