"""The side of the camera's frame before a clip's crop, in pixels."""

SMALLEST_SIZE, DEFAULT_SIZE, LARGEST_SIZE = 128, 768, 1536
