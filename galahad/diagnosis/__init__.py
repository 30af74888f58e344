"""`galahad diagnose`: find, by experiment, a mismatch between a policy and the way it is run."""
