# The instruction changes once the first object is grasped.
_target_: galahad.experiment.schedules.OnGrasp
