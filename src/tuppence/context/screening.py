"""Keeps from a model the texts that its provider refuses. They are known by their fingerprints."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from tuppence.core.chat import Message, Sender
from tuppence.core.texts import short_hash

WITHHELD = "[left out: your provider refuses this text]"


def fingerprint(text: str) -> bytes:
    return bytes.fromhex(short_hash(text, 16))


def words_of(message: Message) -> str:
    """All that a line can show of a message, apart from its speaker."""
    label = message.media.label if message.media else ""
    parts = message.forwarded_from, message.quote, label, message.description, message.text
    return " ".join(filter(None, parts))


def names_of(sender: Sender) -> str:
    return f"Name: {sender.name} {sender.username or ''}"


class Filter(NamedTuple):
    refused: Collection[bytes] = ()

    def refuses(self, text: str) -> bool:
        return bool(self.refused) and fingerprint(text) in self.refused

    def text(self, text: str) -> str:
        return WITHHELD if self.refuses(text) else text

    def sender(self, sender: Sender) -> Sender:
        return Sender(sender.id, "someone") if self.refuses(names_of(sender)) else sender

    def message(self, message: Message) -> Message:
        if not self.refused:
            return message
        sender = self.sender(message.sender)
        if self.refuses(words_of(message)):
            return Message(*message.place, message.id, message.date, sender, WITHHELD)
        return replace(message, sender=sender)
