"""Finds the messages that a model means by `reply_to`: by number, by speaker or by words."""

import re
from collections.abc import Collection, Sequence

from tuppence.context.line_index import LineIndex
from tuppence.context.lines import body
from tuppence.context.names import YOU, Reader
from tuppence.core.chat import Message

NOBODY = re.compile(r"\W*+(?:none|null|nil|false|true|undefined|n/?a|无)?\W*+", re.IGNORECASE)
WORDS_BESIDE_NUMBERS = re.compile(
    r"lines?|messages?|msg|id|and|\bl(?=\d)|\.0\b|>\d*|消息|[第行条号和_]", re.IGNORECASE
)
LINE_HEAD = re.compile(
    r"\W*(?:line )?(\d{1,9})(?:\s*[^\d\s:][^:\n]{0,60})?[:：](?!\d\d)", re.IGNORECASE
)
NUMBER_BESIDE_A_NAME = re.compile(r"^\W*+(\d{1,9})\b|\bline (\d{1,9})\b", re.IGNORECASE)


def names_nobody(reply_to: str) -> bool:
    return NOBODY.fullmatch(reply_to) is not None


def line_numbers(reply_to: str) -> list[int]:
    """The numbers in "3", "lines 3 and 5" or "3 Ana: who…". Other words give none."""
    if head := LINE_HEAD.match(reply_to):
        return [int(head[1])]
    bare = WORDS_BESIDE_NUMBERS.sub(" ", reply_to)
    if re.fullmatch(r"[\W\d]+", bare):
        return [int(number) for number in re.findall(r"(?<![\d-])\d{1,12}(?!\d)", bare)]
    return []


def line_beside_name(reply_to: str, line_index: LineIndex) -> list[int]:
    """The number in "3 Ana" or "Ana (line 3)". In "3 apples" there is none."""
    found = NUMBER_BESIDE_A_NAME.search(reply_to)
    if not found:
        return []
    name = reply_to.replace(found[0], "", 1).partition(">")[0].strip(" (),@").casefold()
    labels = {YOU, *(label.casefold() for _, label in line_index.labels.values())}
    return [int(found[1] or found[2])] if name.partition(" (")[0] in labels else []


def find_by_words(
    words: str,
    shown: Sequence[Message],
    line_index: LineIndex,
    reader: Reader,
    questions: Collection[int] = (),
) -> Message | None:
    """The message meant by "Ana", "Ana: some words" or "some words".

    Of several it takes one of the `questions`, then one that has no other words, then the newest.
    """
    speaker, _, rest = words.replace("：", ":").partition(":")
    sender = _sender_called(speaker, shown, line_index, reader)
    wanted = _squeezed((rest if sender else words).replace(f"@{YOU}", "").strip(' .…"“”'))
    if not sender and not wanted:
        return None
    said = {
        message: _squeezed(body(message))
        for message in shown
        if sender in (None, message.sender.id)
    }
    matches = [message for message, text in said.items() if wanted in text]
    return max(
        matches,
        key=lambda message: (message.id in questions, said[message] == wanted, message.id),
        default=None,
    )


def _sender_called(
    speaker: str, shown: Sequence[Message], line_index: LineIndex, reader: Reader
) -> int | None:
    name = re.split(r">| \(", speaker)[0].strip().lstrip("@").casefold()
    senders = {message.sender for message in shown}
    ids = {sender.username.casefold(): sender.id for sender in senders if sender.username}
    ids |= {label.casefold(): id for id, (_, label) in line_index.labels.items()}
    return reader.me.id if name == YOU else ids.get(name)


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())
