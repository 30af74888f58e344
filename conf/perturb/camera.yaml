# Moves the agentview camera. A level is 6 degrees to either side, 2 degrees up, and 4 % nearer or farther.
_target_: galahad.experiment.perturb.Camera
level: 3  # The strength, from 0 to 5. Level 0 changes nothing.
