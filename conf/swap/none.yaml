# The plain benchmark: there is no second instruction.
_target_: galahad.experiment.schedules.NoSwap
