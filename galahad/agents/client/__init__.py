"""The folder that is on a program's PYTHONPATH. Nothing in it imports galahad."""
