# Adds Gaussian noise to both cameras. A level is a standard deviation of 10, of 255.
_target_: galahad.experiment.perturb.SensorNoise
level: 3  # The strength, from 0 to 5. Level 0 changes nothing.
