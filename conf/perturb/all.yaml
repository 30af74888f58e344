# No perturbation and each of several kinds, in one run. The model is loaded only once.
_target_: galahad.experiment.perturb.AllKinds
kinds: [camera, light, texture, noise, robot]  # The kinds to run.
level: [1, 2, 3, 4, 5]  # The strength, from 0 to 5. Only `all` takes a list, and the others have 3.
