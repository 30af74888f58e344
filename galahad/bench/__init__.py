"""`galahad bench`: our loop beside the one that other evaluators run."""
