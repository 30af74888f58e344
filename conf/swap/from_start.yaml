# The policy only ever hears the second instruction.
_target_: galahad.experiment.schedules.FromStart
