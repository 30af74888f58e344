# @package _global_
# One policy on the plain benchmark under each of four contracts.
defaults:
  - override /swap: none
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      env: galahad,openpi,openvla,lerobot
