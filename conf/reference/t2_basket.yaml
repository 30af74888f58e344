# @package _global_
task: {suite: libero_object, names: [alphabet_soup]}
policy: {tier: t2, program: t2_basket}
