# The switch comes before action `step`.
_target_: galahad.experiment.schedules.AtStep
step: 12  # The switch step, counted from 0 after settling.
