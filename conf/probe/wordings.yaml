# @package _global_
# One episode for each wording in your own file, spread over the scenes. See docs/robustness.md.
defaults:
  - override /swap: none

task:
  trials: all

probe:
  _target_: galahad.experiment.wordings.Wordings
  file: null  # A CSV, YAML, JSON or JSON Lines file, with one wording in each row.
  text_column: instruction  # The column with the wording.
  match_column: task  # The column with its task's name or its usual sentence.
  group_by: []  # Columns to break the results down by.
  applies_to: first  # Which instruction is reworded: first, or second for the new one.
  usual: false  # Also run the usual wording once on each scene, to measure the drop.
  scenes: 1  # On how many scenes each wording is tried.
