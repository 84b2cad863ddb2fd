"""Posting at most once, and no faster than Telegram allows."""
