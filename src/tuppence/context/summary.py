"""Builds the request for a summary.

It holds only the old summary and members' words, so no note, thought or page becomes a fact.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib import resources

from tuppence.context.lines import LIKE_A_SPEAKER, body, contain, spaced
from tuppence.context.names import Names, Reader
from tuppence.context.prompts import fit
from tuppence.core.chat import Message
from tuppence.models.types import Prompt, Request

INSTRUCTIONS = resources.files(__package__).joinpath("summary.md").read_text("utf-8").strip()
READ_TOKENS = 30_000
MESSAGE_TOKENS = 500
MAX_OUTPUT = 1_200
MERE_MARKS = re.compile(r"[\s!-/:-@\[-`{-~。，…？！]*")  # such as :) or ...
LONG_ADDRESS = re.compile(r"(https?://[!-~]{32})[!-~]{5,}")


def request(old: str, messages: Sequence[Message], reader: Reader, window: int) -> Request:
    # The bot's own words are read only where a member replied: a guess should not outlive them.
    answered = {message.reply_to for message in messages}
    said = [
        message
        for message in messages
        if message.sender.id != reader.me.id or message.id in answered
    ]
    said = [message for message in said if says_something(message)]
    talk = "".join(_bare(fit(said, min(READ_TOKENS, window // 2)), reader)).strip()
    text = f"Old summary: {contain(old)}\n\nNew talk:\n{talk}" if old else talk
    return Request(
        INSTRUCTIONS.format(name=reader.me.name), (Prompt(text),), min(MAX_OUTPUT, window // 8)
    )


def says_something(message: Message) -> bool:
    """Whether a message has a file, or more than punctuation."""
    return bool(message.media) or not MERE_MARKS.fullmatch(message.text)


def with_short_addresses(text: str) -> str:
    return LONG_ADDRESS.sub(r"\1…", text)


def _bare(messages: Sequence[Message], reader: Reader) -> Iterator[str]:
    """The talk without numbers, reply links, times of day and long addresses."""
    handle = f"@{reader.me.username}"
    names = Names(reader)
    day = None
    speaker = None
    for message in messages:
        if (today := datetime.fromtimestamp(message.date, reader.zone).date()) != day:
            day = today
            speaker = None
            yield f"\n[{today}]"
        words = (
            body(message, MESSAGE_TOKENS)
            .removeprefix(handle)
            .replace(handle, reader.me.name)
            .lstrip()
        )
        if message.sender == speaker and not LIKE_A_SPEAKER.match(words):
            yield " |"
        else:
            is_own = message.sender.id == reader.me.id
            yield f"\n{spaced(reader.me.name if is_own else names.label(message.sender))}:"
        yield spaced(with_short_addresses(words))
        speaker = message.sender
