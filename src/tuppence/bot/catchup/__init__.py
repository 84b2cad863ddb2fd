"""Catching up: what happened in a period of a chat, told from digests that all askers share."""
