# One episode for each of these steps, in one run. `experiment=steerability` uses these.
_target_: galahad.experiment.schedules.AtSteps
steps: [0, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 95]
