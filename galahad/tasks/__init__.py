"""Suites, BDDL files, init states, goals and sentences, with no simulator running."""
