# @package _global_
# Swap, hold and placebo from one shared prefix: the effect of the words, apart from the flush's.
counterfactual: true
