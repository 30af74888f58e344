# The predicates hold through the last `window` steps, and the fingers have let go.
defaults:
  - shared/run_on
  - _self_

_target_: galahad.scoring.detectors.Settled
window: 10  # Steps.
