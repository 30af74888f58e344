# @package policy
image_size: 512  # The side of the images that the model is shown, in pixels.
legible: true  # false strips a failure of its figures.
orientation_hint: true  # false withholds the orientation that points the hand down.
max_seconds: 3600  # For an episode. Keep executor.timeout above it.
