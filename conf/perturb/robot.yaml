# Starts the arm elsewhere. A level is 0.05 radians, as the norm over its seven joints.
_target_: galahad.experiment.perturb.Robot
level: 3  # The strength, from 0 to 5. Level 0 changes nothing.
