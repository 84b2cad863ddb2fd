"""Hiding and deleting messages, and wiping their bytes. `services.privacy` decides when."""
