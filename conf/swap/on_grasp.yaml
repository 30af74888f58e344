# The instruction changes once the first object is picked up.
_target_: galahad.experiment.schedules.OnGrasp
