# @package _global_
task: {suite: libero_object, names: [milk, orange_juice]}
policy: {tier: t1, program: t1_basket}
