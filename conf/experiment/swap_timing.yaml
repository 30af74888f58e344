# @package _global_
# How late can the instruction change? The same scenes, with the switch at seven steps.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      swap.step: 0,6,12,20,30,45,60
