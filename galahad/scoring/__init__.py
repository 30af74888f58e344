"""Detectors, metrics and verdicts, as pure functions of a recorded trace."""
