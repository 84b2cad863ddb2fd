"""Catch-ups and reports, and the digests that they share with the summary."""
