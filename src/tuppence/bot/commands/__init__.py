"""Commands in the chat. They cost no model call and never enter a context."""
