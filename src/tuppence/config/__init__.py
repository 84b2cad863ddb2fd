"""The owner's files: `tuppence.toml`, `.env` and personas."""
