"""The line format: `12 Ana>9: text`. A message is 8 to 15 tokens, so every token of framing counts.

Only this module starts a line, and only it writes ⟦ or →: no member can forge a speaker or a note.
"""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from tuppence.context.line_index import LineIndex
from tuppence.context.tokens import clip
from tuppence.core.chat import Message, Sender

GRAMMAR = 1
"""Raise it when the format changes: conversations then start a new epoch."""

MESSAGE_TOKENS = 4096
QUOTE_TOKENS = 150
NAME_LENGTH = 24
GAP = 20 * 60  # seconds of silence that earn a time stamp
DRIFT = 60 * 60  # and of steady talk
YOU = "you"
ANSWER = "→"

TEMPLATE_TOKEN = re.compile(
    r"<(?=[|｜]|/?(?:system|think|tool_call|start_of_turn|end_of_turn)\b)", re.IGNORECASE
)
NOT_IN_A_NAME = re.compile(r"[:>@#()\[\]|⟦⟧〚〛→<\s]+")
NEEDS_NO_SPACE = re.compile("[@\u3000-\u9fff\uff00-\uffef]")


@dataclass(frozen=True)
class Reader:
    """Whose eyes the lines are for."""

    me: Sender
    zone: ZoneInfo


def note(text: str) -> str:
    """The program's own word to the model."""
    return f"⟦{text}⟧"


def defuse(text: str) -> str:
    """Anyone else's text, unable to pass for a note or for a chat template's control token."""
    return TEMPLATE_TOKEN.sub(
        "‹", text.replace("⟦", "[").replace("⟧", "]").replace("〚", "[").replace("〛", "]")
    )


def contain(text: str) -> str:
    """Also unable to start a line."""
    return "\n| ".join(defuse(text).splitlines())


def plain_name(name: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKC", name) if c.isprintable() or c.isspace()
    )
    plain = NOT_IN_A_NAME.sub(" ", letters).strip()[:NAME_LENGTH].strip() or "someone"
    return f"~{plain}" if plain[0].isdigit() else plain  # or it would read as a line number


def moment(date: float, zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(date, zone):%a %Y-%m-%d %H:%M}"


def spaced(text: str) -> str:
    # A space is free before a Latin word, and a whole token before a Chinese one or an @.
    return text if NEEDS_NO_SPACE.match(text) else f" {text}"


def body(message: Message, limit: int = MESSAGE_TOKENS) -> str:
    """What was said, with its media, its source and its quote in brackets."""
    pieces = []
    if message.forwarded_from:
        pieces.append(f"[forwarded from {plain_name(message.forwarded_from)}]")
    if message.quote:
        pieces.append(f'[quoting "{clip(message.quote, QUOTE_TOKENS)}"]')
    if message.media:
        pieces.append(placeholder(message))
    return contain(clip(" ".join([*pieces, message.text]).strip(), limit))


def placeholder(message: Message) -> str:
    assert message.media
    media = message.media
    length = f"{media.seconds}s" if media.seconds and media.kind not in ("sticker", "gif") else ""
    what = " ".join(filter(None, (media.kind.replace("_", " "), media.label[:60], length)))
    return f"[{what}: {message.description}]" if message.description else f"[{what}]"


def find_by_words(
    words: str, shown: Sequence[Message], line_index: LineIndex, reader: Reader
) -> Message | None:
    """The message that a model means by some of its words, and perhaps its speaker."""
    speaker, _, rest = words.partition(":")
    labels = {label: sender for sender, (_, label) in line_index.labels.items()} | {
        YOU: reader.me.id
    }
    sender = labels.get(re.split(r">| \(", speaker)[0].strip())
    wanted = _squeezed((rest if sender else words).replace(f"@{YOU}", "").strip(" .…"))
    said = {m: _squeezed(body(m)) for m in shown if sender in (None, m.sender.id)}
    matches = [message for message, text in said.items() if wanted and wanted in text]
    return max(matches, key=lambda message: (said[message] == wanted, message.id), default=None)


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())


class LineWriter:
    """Writes one stretch of lines onto a page."""

    def __init__(
        self, line_index: LineIndex, reader: Reader, parents: Mapping[int, Message] | None = None
    ) -> None:
        """`parents` are messages to quote if a line replies to them and they are not shown."""
        self._page, self._reader, self._parents = line_index, reader, parents or {}
        self._handle = re.compile(
            rf"@{re.escape(reader.me.username or YOU)}(?![A-Za-z0-9_])", re.IGNORECASE
        )
        self._lines: list[str] = []
        self._above: Message | None = None

    def text(self) -> str:
        return "\n".join(self._lines)

    def aside(self, line: str) -> None:
        """A line that is not a message. The next message names its speaker again."""
        self._lines.append(line)
        self._above = None

    def chat(self, message: Message, limit: int = MESSAGE_TOKENS, *, numbered: bool = True) -> None:
        """The next message of the conversation, or an edit of an earlier one."""
        line_index = self._page
        if message.edited and line_index.newest is not None and message.id <= line_index.newest:
            self.aside(f"[edited] {self._line(message, limit, alone=True)}")
            return
        if message.date - line_index.date >= GAP or message.date - line_index.stamped >= DRIFT:
            self._stamp(message.date, line_index.stamped)
            line_index.stamped = message.date
        parent = self._parents.get(message.reply_to) if message.reply_to is not None else None
        if parent and not line_index.shows(parent.id):
            self.aside(f"[earlier] {self._line(parent, QUOTE_TOKENS, alone=True)}")
        if numbered:
            self._lines.append(self._line(message, limit))
        else:
            self._add_unnumbered(message, limit)
        self._above = message
        line_index.newest = max(
            message.id, message.id if line_index.newest is None else line_index.newest
        )
        if line_index.oldest is None:
            line_index.oldest = message.id
        line_index.date = max(line_index.date, message.date)

    def excerpt(self, messages: Iterable[Message], limit: int) -> None:
        """Messages from anywhere in the archive, each stretch under its own time stamp."""
        stamped = 0
        for message in messages:
            if abs(message.date - stamped) >= GAP:
                self._stamp(message.date, stamped)
                stamped = message.date
            self._lines.append(self._line(message, limit))
            self._above = message

    def described(self, message: Message) -> None:
        self._page.placeholders.remove(message.id)
        self.aside(f"[line {self._page.number(message.id)} is] {contain(placeholder(message))}")

    def label(self, sender: Sender) -> str:
        """With the @username the first time, and told apart from any namesake."""
        if sender.id == self._reader.me.id:
            return YOU
        if known := self._page.label_of(sender):
            return known
        _, former = self._page.labels.pop(sender.id, (None, None))
        taken = {label.casefold() for _, label in self._page.labels.values()} | {
            YOU,
            self._reader.me.name.casefold(),
        }
        name = plain_name(sender.name)
        label = next(
            label
            for label in (
                name if count == 1 else f"{name}#{count}" for count in range(1, len(taken) + 2)
            )
            if label.casefold() not in taken
        )
        self._page.labels[sender.id] = sender.name, label
        remarks = [
            *(
                [f"@{sender.username}"]
                if sender.username and sender.username.casefold() != label.casefold()
                else []
            ),
            *(["a bot"] if sender.kind == "bot" else []),
            *([f"was {former}"] if former and former != label else []),
        ]
        return f"{label} ({', '.join(remarks)})" if remarks else label

    def _stamp(self, date: int, previous: int) -> None:
        day, _, time = moment(date, self._reader.zone).rpartition(" ")
        same_day = moment(previous, self._reader.zone).startswith(day)
        self.aside(f"[{time}]" if same_day else f"[{day} {time}]")

    def _add_unnumbered(self, message: Message, limit: int) -> None:
        """Joins the bot's answer, or a speaker's next words, to an unnumbered line above."""
        above, link, words = (
            self._above,
            self._link(message, self._above),
            spaced(self._words(message, limit)),
        )
        if above and ANSWER in self._lines[-1]:
            above = None
        if above and link == ">" and message.sender.id == self._reader.me.id:
            asked = spaced(
                self._words(above, limit)
            )  # The answer shows that it was asked: the mention can go.
            question = (
                spaced(asked.removeprefix(f"@{YOU} ")) if asked.startswith(f"@{YOU} ") else asked
            )
            self._lines[-1] = f"{self._lines[-1].removesuffix(asked)}{question} {ANSWER}{words}"
        elif (
            above and not link and above.sender == message.sender and not self._page.shows(above.id)
        ):
            self._lines[-1] += f" |{words}"
        else:
            self._lines.append(f"{spaced(self.label(message.sender))}{link}:{words}")
        self._page.unnumbered.append(message.id)

    def _line(self, message: Message, limit: int, *, alone: bool = False) -> str:
        above = None if alone else self._above
        number = self._page.number(message.id)
        if message.media and not message.description and message.id not in self._page.placeholders:
            self._page.placeholders.append(message.id)
        speaker = (
            "" if above and above.sender == message.sender else spaced(self.label(message.sender))
        )
        return (
            f"{number}{speaker}{self._link(message, above)}:{spaced(self._words(message, limit))}"
        )

    def _link(self, message: Message, above: Message | None) -> str:
        if message.reply_to is None:
            return ""
        if above and above.id == message.reply_to:
            return ">"
        return (
            f">{self._page.number(message.reply_to) if self._page.shows(message.reply_to) else '?'}"
        )

    def _words(self, message: Message, limit: int) -> str:
        return self._handle.sub(f"@{YOU}", body(message, limit)).replace(ANSWER, "->")
