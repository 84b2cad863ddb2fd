"""Reminders: the tool that sets them, the command that lists them, and their posting."""
