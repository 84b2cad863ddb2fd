"""Upkeep that runs outside a turn."""
