# The switch comes once the first task is done, and the episode runs on.
_target_: galahad.experiment.schedules.AfterGoal
delay: 10  # Steps after the first task is done, in which the hand can let go.
