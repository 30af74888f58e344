"""Run jobs in other processes, so that a crash or a hang costs one attempt and no more."""
