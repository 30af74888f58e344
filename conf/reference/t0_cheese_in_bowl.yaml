# @package _global_
task: {suite: libero_goal, names: [cream_cheese]}
policy: {tier: t0, program: t0_cheese_in_bowl}
