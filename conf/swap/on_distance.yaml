# The switch comes once the hand is near the first object.
_target_: galahad.experiment.schedules.OnDistance
distance: 0.10  # How near, in metres, measured sideways.
