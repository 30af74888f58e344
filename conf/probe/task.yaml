# TASK: the same scenes, with a sentence and a goal that ask for something else.
defaults:
  - override /swap: none

_target_: galahad.experiment.probe.Perturbation
kind: task
