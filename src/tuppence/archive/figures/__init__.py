"""Queries that only read, for /status, /why and the panel."""
