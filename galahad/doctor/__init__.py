"""`galahad doctor`: checks of the machine, and of the joint between simulator and policy."""
