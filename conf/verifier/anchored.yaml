# One call, which shows the crop, states the belief and asks whether it holds.
defaults:
  - blind
  - _self_

_target_: galahad.verifiers.live.Anchored
