"""A small vision-language policy, as the lerobot policy type `tiny_vla`, with its trained weights.

lerobot finds a policy's parts by the names of the modules that end in `_tiny_vla`.
"""
