# @package policy
image_size: 512  # The side of the images that the model is shown, in pixels.
legible: true  # false leaves the figures out of a failure's message.
orientation_hint: true  # false withholds the orientation that points the hand down.
max_seconds: 3600  # The time limit of an episode. Keep executor.timeout above it.
