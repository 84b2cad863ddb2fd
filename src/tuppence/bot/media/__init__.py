"""Pictures, voices and stickers: looked at only when a turn needs them."""
