"""Whether a message wakes a bot: by code if it is addressed, else through three gates."""
