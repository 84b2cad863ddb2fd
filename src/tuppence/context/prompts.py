"""The messages of an epoch: its fixed prefix, its opening and each batch of new lines."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from itertools import pairwise

from tuppence.context.line_index import LineIndex
from tuppence.context.lines import MESSAGE_TOKENS, LineWriter, Reader, body, contain, note
from tuppence.context.tokens import estimate
from tuppence.core.chat import Message

PROTOCOL = resources.files(__package__).joinpath("protocol.md").read_text("utf-8").strip()
LINE_FRAMING = 5  # tokens
NUMBERED_LINES = 8  # at the end of an opening
HANDLE = re.compile(r"@\w+", re.ASCII)

ONLY_SEND = note("Members hear only `send`.")
NUDGE = note("Nothing you wrote was heard. Answer with `send`.")
LAST_CALL = note("No more look-ups: answer now with `send`.")
TASK_ENDED = note("Your task has ended; tell the chat.")
TASK_VOID = note(
    "Your task's result is gone, since messages that it may have read were hidden; tell the chat."
)
UNPROMPTED = note("Nobody addressed you. Send something only if it helps; else write: pass")


def system(name: str, aliases: Sequence[str], persona: str) -> str:
    """The protocol comes first, so that all bots share it in the cache."""
    also = f" (also {', '.join(aliases)})" if aliases else ""
    return f"{PROTOCOL}\n\nYou are {name}{also}. {persona}"


def fit(messages: Sequence[Message], tokens: int, first: Collection[int] = ()) -> list[Message]:
    """As many as fit, in order: those in `first` from the oldest, then the others from the newest."""
    urgent = [message for message in messages if message.id in first]
    others = [message for message in reversed(messages) if message.id not in first]
    limit, chosen = message_limit(tokens), set[int]()
    for message in (*urgent, *others):
        tokens -= estimate(body(message, limit)) + LINE_FRAMING
        if tokens < 0 and chosen:
            break
        chosen.add(message.id)
    return [message for message in messages if message.id in chosen]


def message_limit(tokens: int) -> int:
    return min(MESSAGE_TOKENS, tokens // 2)


@dataclass(frozen=True)
class Opening:
    title: str | None  # None for a private chat
    summary: str
    messages: Sequence[Message]
    parents: Mapping[int, Message]


def opening(line_index: LineIndex, reader: Reader, start: Opening, tokens: int) -> str:
    writer = LineWriter(line_index, reader, start.parents)
    where = "Private chat" if start.title is None else f"Group: {contain(start.title)}"
    writer.aside(note(f"{where}. Times: {reader.zone.key}."))
    if start.summary:
        writer.aside(note("Summary so far:") + " " + contain(start.summary))
    numbered = _numbered(start.messages)
    for message in start.messages:
        writer.chat(message, message_limit(tokens), numbered=message.id in numbered)
    writer.aside(ONLY_SEND)
    return writer.text()


def _numbered(messages: Sequence[Message]) -> set[int]:
    """The newest, those that a line or a tool may point to, and those that their words would not tell apart."""
    targets = {
        m.reply_to
        for above, m in pairwise(messages)
        if m.reply_to is not None and m.reply_to != above.id
    }
    words = {m.id: (m.sender.id, HANDLE.sub("", m.text).strip().casefold()) for m in messages}
    last_to_say = {said: id for id, said in words.items()}
    repeated = {id for id, said in words.items() if last_to_say[said] != id}
    return (
        targets
        | repeated
        | {m.id for m in messages if m.media}
        | {m.id for m in messages[-NUMBERED_LINES:]}
    )


@dataclass(frozen=True)
class Batch:
    messages: Sequence[Message]
    parents: Mapping[int, Message]
    left_out: int = 0
    described: Sequence[Message] = ()  # shown earlier, as placeholders
    lapsed: Collection[int] = ()
    pins: Sequence[tuple[Message, str]] = ()  # each with a message of the member who pinned it
    notes: Sequence[str] = ()


def batch(line_index: LineIndex, reader: Reader, new: Batch, tokens: int) -> str:
    writer = LineWriter(line_index, reader, new.parents)
    for message in new.described:
        writer.described(message)
    if new.left_out:
        writer.aside(note(f"{new.left_out} messages are left out here."))
    for message in new.messages:
        writer.chat(message, message_limit(tokens))
    if lapsed := [
        str(line_index.number(message.id)) for message in new.messages if message.id in new.lapsed
    ]:
        writer.aside(note(f"Leave unanswered: {', '.join(lapsed)}."))
    for message, words in new.pins:
        writer.aside(
            note(f"{writer.label(message.sender)} once asked you to remember:")
            + " "
            + contain(words)
        )
    for line in new.notes:
        writer.aside(line)
    return writer.text()
