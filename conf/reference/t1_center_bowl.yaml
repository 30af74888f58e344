# @package _global_
task: {suite: libero_spatial, names: [from_table_center]}
policy: {tier: t1, program: t1_center_bowl}
