"""The help desk: a chat's documents, its modes, and what nobody could answer."""
