# @package _global_
# The predicates hold through the last `window` steps, and the fingers have let go.
env:
  post_done: 20  # The hand needs time to let go.

detector:
  _target_: galahad.scoring.detectors.Settled
  window: 10  # Steps.
