"""Hiding and erasing what members said, with all that was made from it."""
