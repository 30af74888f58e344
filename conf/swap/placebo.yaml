# A control: the first instruction is sent again at `step`, and the queue is flushed.
_target_: galahad.experiment.schedules.Placebo
step: 12  # When the first instruction is sent again.
