"""Scripted policies. Their behaviour is known, so they calibrate the metrics."""
