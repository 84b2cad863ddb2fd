"""Finding messages: exactly, by a hazy question, or by meaning."""
