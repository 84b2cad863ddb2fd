"""The summary request: the old summary and the bare words since, so no note, thought or page becomes a fact."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib import resources

from tuppence.context.lines import Reader, body, contain, plain_name, spaced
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
    # The bot's own words are read only where a member took them up: its guesses should not outlive the window.
    answered = {message.reply_to for message in messages}
    said = [
        message
        for message in messages
        if message.sender.id != reader.me.id or message.id in answered
    ]
    said = [message for message in said if message.media or not MERE_MARKS.fullmatch(message.text)]
    talk = "".join(_bare(fit(said, min(READ_TOKENS, window // 2)), reader)).strip()
    text = f"Old summary: {contain(old)}\n\nNew talk:\n{talk}" if old else talk
    return Request(
        INSTRUCTIONS.format(name=reader.me.name), (Prompt(text),), min(MAX_OUTPUT, window // 8)
    )


def _bare(messages: Sequence[Message], reader: Reader) -> Iterator[str]:
    """No numbers, reply links, times of day or long addresses: a summary has no use for them."""
    handle, day, speaker = f"@{reader.me.username}", None, None
    for message in messages:
        if (today := datetime.fromtimestamp(message.date, reader.zone).date()) != day:
            day, speaker = today, None
            yield f"\n[{today}]"
        words = (
            body(message, MESSAGE_TOKENS)
            .removeprefix(handle)
            .replace(handle, reader.me.name)
            .lstrip()
        )
        yield " |" if message.sender == speaker else f"\n{spaced(plain_name(message.sender.name))}:"
        yield spaced(LONG_ADDRESS.sub(r"\1…", words))
        speaker = message.sender
