# A rule of distances that is known to be wrong: it accepts an object held high above its container.
# Use it to measure that.
_target_: galahad.scoring.detectors.Geometric
radius: 0.07  # Metres that the object may be from its target, measured sideways.
below: 0.01  # Metres that it may be below its target.
