"""Scripted policies. Their behaviour is known, so they calibrate the metrics."""

CHUNK_SIZE = 10
"""Actions a query, under a contract that leaves the number to the policy."""
