# One episode for each of these steps, in one run.
_target_: galahad.experiment.schedules.AtSteps
steps: [0, 20, 40, 60, 80]
