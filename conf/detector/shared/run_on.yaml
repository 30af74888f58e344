# @package _global_
env:
  post_done: 20  # The hand needs time to let go.
