"""Turns Markdown into text with Telegram's entities: `syntax` reads it, `writer` lays it out."""
