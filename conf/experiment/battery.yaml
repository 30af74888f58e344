# @package _global_
# The grounding battery: each probe is one job, and all end in one scorecard. See docs/battery.md.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      probe: task,swap2,reach,nonsense,occ,do_nothing,paraphrase,pro_lan,pro_object,pro_swap
