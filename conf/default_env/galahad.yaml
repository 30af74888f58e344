# @package _global_
# env=galahad, unless the policy names a contract of its own.
defaults:
  - override /env: galahad
