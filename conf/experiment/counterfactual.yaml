# @package _global_
# Each switch beside its hold and placebo controls. This parts the words' effect from the flush's.
counterfactual: true
