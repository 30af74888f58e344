_target_: galahad.scoring.detectors.Settled
window: 10  # Steps.
