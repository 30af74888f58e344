# @package _global_
# Each kind and level of perturbation beside the unperturbed run, with no switch and with one.
# That is 52 episodes a scene, and 2,600 on libero_object. See docs/robustness.md.
defaults:
  - override /perturb: all

task:
  trials: 5
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      swap: none,at_step
