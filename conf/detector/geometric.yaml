# Known to be wrong: it fires on an object held high above its container. Use it to measure that.
_target_: galahad.scoring.detectors.Geometric
radius: 0.07  # Metres, lateral.
below: 0.01  # Metres.
