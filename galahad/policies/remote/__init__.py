"""Policies behind a server: a client for each protocol, and our own server."""
