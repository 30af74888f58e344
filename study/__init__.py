"""Does a network ignore words when its training data lets it? docs/study.md has the answer."""
