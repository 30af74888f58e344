"""From a config to the list of its episodes: cells, schedules, probes and second instructions."""
