"""One module for each `galahad NAME` tool, found by its file name.

A module's docstring is its help. It defines `add_arguments(parser)` and `run(args) -> int`.
"""
