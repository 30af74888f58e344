"""Runs in other forms: a bundle for a paper's supplement, and a LeRobot data set."""
