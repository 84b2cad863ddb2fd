"""The rules that several parts of the bot share. Each has one owner here."""
