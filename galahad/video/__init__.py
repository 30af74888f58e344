"""Clips and stills of one episode or two, rendered by replaying their records."""
