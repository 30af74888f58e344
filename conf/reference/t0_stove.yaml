# @package _global_
task: {suite: libero_goal, names: [turn_on_the_stove]}
policy: {tier: t0, program: t0_stove}
