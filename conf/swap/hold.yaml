# A control: B is tracked from `step` on, and never asked for.
_target_: galahad.experiment.schedules.Hold
step: 12
