"""Work that runs outside a turn: background tasks, reminders and daily housekeeping."""
