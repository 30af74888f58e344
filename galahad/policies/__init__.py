"""Whatever chooses actions: scripted controllers, checkpoints and remote servers."""
