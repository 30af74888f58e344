# The instruction changes once the hand is near A.
_target_: galahad.experiment.schedules.OnDistance
distance: 0.10  # Metres, lateral.
