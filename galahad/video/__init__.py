"""Clips and stills of recorded episodes, rendered by replay."""

SMALLEST_SIZE, DEFAULT_SIZE, LARGEST_SIZE = 128, 768, 1536
"""The side of the camera's frame before a clip's crop, in pixels."""
