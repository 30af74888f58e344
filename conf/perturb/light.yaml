# Changes the light. A level is 0.2 stops dimmer, a tint of 0.1 stops, and lamps 0.2 m sideways.
_target_: galahad.experiment.perturb.Light
level: 3  # The strength, from 0 to 5. Level 0 changes nothing.
