"""Does a network ignore words when its training data lets it? See docs/measurements.md."""
