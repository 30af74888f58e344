"""`galahad doctor`: checks of the machine, and of the connection to a policy."""
