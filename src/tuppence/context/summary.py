"""The summary request: the old summary and the bare words since, so no note, thought or page becomes a fact."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from importlib import resources

from tuppence.chat import Message
from tuppence.context.lines import Reader, body, contain, plain_name, spaced
from tuppence.context.prompts import fit
from tuppence.models.types import Prompt, Request

INSTRUCTIONS = resources.files(__package__).joinpath("summary.md").read_text("utf-8").strip()
READ_TOKENS = 30_000
MESSAGE_TOKENS = 500
MAX_OUTPUT = 1_200


def request(old: str, messages: Sequence[Message], reader: Reader, window: int) -> Request:
    talk = "\n".join(bare_lines(fit(messages, min(READ_TOKENS, window // 2)), reader))
    text = f"Old summary: {contain(old)}\n\nNew talk:\n{talk}" if old else talk
    return Request(INSTRUCTIONS.format(name=reader.me.name), (Prompt(text),), min(MAX_OUTPUT, window // 8))


def bare_lines(messages: Sequence[Message], reader: Reader) -> Iterator[str]:
    """No numbers, links or times but the day: a summary has no use for them."""
    handle, day, speaker = f"@{reader.me.username}", None, None
    for message in messages:
        if (today := datetime.fromtimestamp(message.date, reader.zone).date()) != day:
            day, speaker = today, None
            yield f"[{today}]"
        words = spaced(body(message, MESSAGE_TOKENS).removeprefix(handle).replace(handle, reader.me.name).lstrip())
        yield f"|{words}" if message.sender == speaker else f"{plain_name(message.sender.name)}:{words}"
        speaker = message.sender
