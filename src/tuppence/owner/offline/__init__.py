"""Runs the real bot without Telegram, in a made-up group: the demo and the forecast."""
