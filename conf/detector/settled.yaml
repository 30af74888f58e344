# The predicates hold through the last `detector.window` steps, and the fingers have let go.
defaults:
  - shared/run_on
  - _self_

_target_: galahad.scoring.detectors.Settled
window: 10  # How many steps.
