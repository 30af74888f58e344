# @package _global_
# The same request in other words. Each phrase gives way to one of its list, drawn by scene.
defaults:
  - override /swap: none

probe:
  _target_: galahad.experiment.probe.Paraphrase
  phrases:
    pick up: [grab, take, get hold of]
    pick: [grab, take, get hold of]
    grab: [take, get hold of]
    lift: [grab, take, get hold of]
    take: [grab, get hold of]
    place: [set, deposit, leave]
    put: [set, deposit, position]
    stack: [pile]
    push: [slide, nudge]
    move: [shift]
    open: [pull open]
    slide open: [pull open]
    close: [shut]
    turn on: [switch on]
    turn off: [switch off]
    switch on: [turn on]
    next to: [beside]
