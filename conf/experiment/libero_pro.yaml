# @package _global_
# LIBERO's four suites, each as it is and under LIBERO-PRO's four perturbations.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task.suite: libero_spatial,libero_object,libero_goal,libero_10
      probe: reach,task,pro_lan,pro_object,pro_swap
