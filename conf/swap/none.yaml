# The plain benchmark: there is no switch.
_target_: galahad.experiment.schedules.NoSwap
