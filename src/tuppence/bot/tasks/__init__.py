"""Tasks: long work in the background, with a context of its own."""
