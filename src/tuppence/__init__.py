"""An LLM agent that lives in Telegram groups for a few cents a day."""
