# @package _global_
# The battery: one job for each probe, and one scorecard. See docs/robustness.md.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      probe: task,swap2,reach,nonsense,occ,do_nothing,paraphrase,pro_lan,pro_object,pro_swap
