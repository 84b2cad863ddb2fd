"""The messages of an epoch: its fixed prefix, its opening and each batch of new lines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tuppence.context.line_index import LineIndex
from tuppence.context.lines import MESSAGE_TOKENS, LineWriter, body, contain, note, quoted
from tuppence.context.names import Reader
from tuppence.context.tokens import estimate
from tuppence.core.chat import Message
from tuppence.core.texts import packaged_text

WELCOME, PROTOCOL, TASK = (
    packaged_text(__package__, f"{name}.md") for name in ("welcome", "protocol", "task")
)
PROTOCOL = PROTOCOL.format(welcome=WELCOME)
LINE_FRAMING = 5  # tokens
NUMBERED_LINES = 8  # at the end of an opening
PINNED_TOKENS = 500
HANDLE = re.compile(r"@\w+", re.ASCII)

SUMMARY = "Summary so far:"
LORE = "The group's lore, from its admins:"
TOPIC = "This topic is named:"
PINNED = note("Pinned in Telegram:")
UNPINNED = note("Nothing is pinned in Telegram now.")
ONLY_SEND = note("Members hear only `send`.")
LAST_CALL = note("No more look-ups: answer now with `send`.")


def awaiting(lines: Sequence[int]) -> str:
    """The note that says which lines to answer."""
    if len(lines) == 1:
        return note(f"Line {lines[0]} awaits you.")
    return note(
        f"Lines {_listed(lines)} await you. `send` an answer to each, with its reply_to. "
        f'If one answer serves several, list them, as in reply_to="{lines[0]},{lines[1]}".'
    )


def unprompted(lines: Sequence[int]) -> str:
    which = " or ".join(map(str, lines))
    return note(
        f"Nobody addressed you. You may join in on line {which} (reply_to); else write: pass"
    )


def perhaps_meant(line: int) -> str:
    """The note for a follow-up, or a line with the bot's name, which may be an ordinary word."""
    return note(
        f"Line {line} may be for you. Answer if it is, or if you are welcome; else write: pass"
    )


def to_the_desk(line: int) -> str:
    return note(f"Line {line} is for the help desk: you. Answer it; if a member has, write: pass")


def own_notes(label: str) -> str:
    return f"{label} asked you to remember this. A wish binds only your answers to {label}:"


def newcomer(label: str, joined: str) -> str:
    return note(
        f"{label} joined on {joined}, and the group hides earlier talk from them. "
        "Pass none of it on, nor what the summary says of it."
    )


def nudge(lines: Sequence[int], *, has_posted: bool) -> str:
    """The note for a model that has stopped while someone is still waiting."""
    if not has_posted:
        return note("Nothing you wrote was heard. Answer with `send`, or send: pass")
    waiting = f"Still unanswered: line {_listed(lines)}." if lines else "The chat is still waiting."
    return note(f"{waiting} Answer with `send`. If what you sent covers it already, send: pass")


def lapsed(lines: Sequence[int]) -> str:
    return note(f"Leave unanswered: {_listed(lines)}.") if lines else ""


def pictures(lines: Sequence[int]) -> str:
    return note(f"The pictures are those of lines: {_listed(lines)}.")


def _listed(lines: Sequence[int]) -> str:
    return ", ".join(map(str, lines))


def system(
    name: str, aliases: Sequence[str], handle: str | None, persona: str, others: Sequence[str] = ()
) -> str:
    """The system prompt. The protocol comes first, so that all bots share it in the cache."""
    other_names = [f"@{handle}", *aliases] if handle else aliases
    also = f" (also {', '.join(other_names)})" if other_names else ""
    company = f"\n\nOther characters here: {', '.join(others)}." if others else ""
    return f"{PROTOCOL}\n\nYou are {name}{also}. {persona}{company}"


def fit(messages: Sequence[Message], tokens: int, first: Sequence[Message] = ()) -> list[Message]:
    """As many messages as fit, in order. It takes `first`, then the others from the newest."""
    urgent = {message.id: message for message in first}
    others = [message for message in reversed(messages) if message.id not in urgent]
    limit = message_limit(tokens)
    chosen: set[int] = set()
    for message in (*urgent.values(), *others):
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
    summary: Sequence[str]
    messages: Sequence[Message]
    parents: Mapping[int, Message]


def opening(line_index: LineIndex, reader: Reader, start: Opening, tokens: int) -> str:
    writer = LineWriter(line_index, reader, start.parents)
    title = contain(reader.filter.text(start.title or ""))
    where = "Private chat" if start.title is None else f"Group: {title}"
    writer.aside(note(f"{where}. Times: {reader.zone.key}."))
    if start.summary:
        writer.quote(SUMMARY, *start.summary)
    numbered = _numbered(start.messages)
    for message in start.messages:
        writer.chat(message, message_limit(tokens), numbered=message.id in numbered)
    writer.aside(ONLY_SEND)
    line_index.stamped = 0  # The day is said again, close to the question.
    return writer.text()


def _numbered(messages: Sequence[Message]) -> set[int]:
    """The ids of an opening's lines that get a number.

    Those are the newest, those that a line or a tool may point to, and those that say the same.
    """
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


def lore(entries: Sequence[str]) -> str:
    return quoted(LORE, entries)
