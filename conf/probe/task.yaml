# @package _global_
# The same scenes, with a sentence and a goal that ask for something else.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.ProSuite
  kind: task
