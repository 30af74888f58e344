# A control: the new goal is watched from `step` on, and never asked for.
_target_: galahad.experiment.schedules.Hold
step: 12  # When a real switch would have come.
