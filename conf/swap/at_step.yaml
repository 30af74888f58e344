# The instruction changes before action `step`.
_target_: galahad.experiment.schedules.AtStep
step: 12  # Counted from 0, after settling.
