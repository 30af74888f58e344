# The policy only ever hears the new instruction.
_target_: galahad.experiment.schedules.FromStart
