# The instruction changes once A is grasped.
_target_: galahad.experiment.schedules.OnGrasp
