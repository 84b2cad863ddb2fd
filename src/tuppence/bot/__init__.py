"""The running bot: it hears messages, decides when to speak, and answers."""
