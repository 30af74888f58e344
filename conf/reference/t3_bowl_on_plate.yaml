# @package _global_
task: {suite: libero_goal, names: [put_the_bowl_on_the_plate]}
policy: {tier: t3, program: t3_bowl_on_plate}
