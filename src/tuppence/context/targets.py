"""Finds the messages that a model means by `reply_to`: by number, by speaker or by words."""

import re
from collections.abc import Collection, Sequence

from tuppence.context.line_index import LineIndex
from tuppence.context.lines import body
from tuppence.context.names import YOU, Reader
from tuppence.core.chat import Message

NOBODY = re.compile(r"\W*+(?:none|null|nil|false|true|undefined|n/?a|无)?\W*+", re.IGNORECASE)
BY_NUMBER = re.compile(r"(?i)^\W*(?:lines?|l|message|msg|第|消息)?[\W_]*\d|\bline \d")
LINE_NUMBER = re.compile(r"(?<![\d.>-])\d{1,12}")  # not the 2 of "3>2", which it replies to


def names_nobody(reply_to: str) -> bool:
    return NOBODY.fullmatch(reply_to) is not None


def line_numbers(reply_to: str) -> list[int]:
    """The numbers in "3", "lines 3 and 5" or "3 Ana: 2 apples". Other words give none."""
    head = re.split("[:：]", reply_to)[0]
    return list(map(int, LINE_NUMBER.findall(head))) if BY_NUMBER.search(head) else []


def find_by_words(
    words: str,
    shown: Sequence[Message],
    line_index: LineIndex,
    reader: Reader,
    questions: Collection[int | None] = (),
) -> Message | None:
    """The message meant by "Ana", "Ana: some words" or "some words".

    Of several it takes one of the `questions`, then one that has no other words, then the newest.
    """
    speaker, _, rest = words.replace("：", ":").partition(":")
    ids = {
        each.sender.username.casefold(): each.sender.id for each in shown if each.sender.username
    }
    ids |= {label.casefold(): id for id, (_, label) in line_index.labels.items()}
    ids[YOU] = reader.me.id
    sender = ids.get(re.split(r">| \(", speaker)[0].strip(" @").casefold())
    wanted = _squeezed((rest if sender else words).replace(f"@{YOU}", "").strip(' .…"“”'))
    matches = [
        (message.id in questions, said == wanted, message.id, message)
        for message in shown
        if sender in (None, message.sender.id) and wanted in (said := _squeezed(body(message)))
    ]
    return max(matches)[-1] if matches and (sender or wanted) else None


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())
