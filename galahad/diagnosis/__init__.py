"""`galahad doctor` and `galahad diagnose`: check the machine, a policy, and how it is run."""
