"""Hiding and deleting messages, and wiping their bytes. `services.forgetting` decides when."""
