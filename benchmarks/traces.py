"""The chat traces that the benchmarks replay: JSON lines of `id`, `date`, `user`, `text` and `reply_to`."""

import json
from pathlib import Path

from tuppence.chat import Message, Sender

NAMES = ("zh", "en", "en-busy", "threads")
"""Each is `NAME.jsonl` in the traces' folder."""

CHAT = -1001234567890


def load(path: Path) -> list[Message]:
    """A trace as one supergroup's messages. Speakers are numbered from 1, in order of appearance."""
    senders: dict[str, Sender] = {}
    messages = []
    with path.open(encoding="utf-8") as lines:
        for row in map(json.loads, lines):
            sender = senders.setdefault(row["user"], Sender(len(senders) + 1, row["user"]))
            messages.append(Message(CHAT, 0, row["id"], row["date"], sender, row["text"], row["reply_to"]))
    return messages
