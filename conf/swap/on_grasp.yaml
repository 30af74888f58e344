# The switch comes once the first object is picked up.
_target_: galahad.experiment.schedules.OnGrasp
