"""What the bots are doing and have done: epochs, turns, posts, reminders and tasks."""
