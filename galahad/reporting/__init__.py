"""Statistics, tables, plots and logs, computed from run folders alone."""
