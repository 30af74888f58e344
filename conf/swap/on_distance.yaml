# The instruction changes once the hand is near the first object.
_target_: galahad.experiment.schedules.OnDistance
distance: 0.10  # Metres, lateral.
