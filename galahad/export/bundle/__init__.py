"""A bundle for a paper's supplement, which can be audited and reported on any machine."""
