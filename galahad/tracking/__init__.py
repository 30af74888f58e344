"""Log runs and sweeps to W&B."""
