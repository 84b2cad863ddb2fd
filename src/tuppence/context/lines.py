"""The line format: `12 Ana>9: text`.

A message is 8 to 15 tokens, so every token of framing counts. Only this module starts a line, and
only it writes ⟦ or →, so others' words can forge no speaker and no note.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from tuppence.context.line_index import LineIndex
from tuppence.context.names import YOU, Names, Reader, plain_name
from tuppence.context.tokens import clip
from tuppence.core.chat import HOUR, MINUTE, Message, Sender

GRAMMAR = 2
"""Raise it when the format changes: conversations then start a new epoch."""

MESSAGE_TOKENS = 4096
QUOTE_TOKENS = 150
GAP = 20 * MINUTE  # of silence, which earns a time stamp
DRIFT = HOUR  # of steady talk, which does too
ANSWER = "→"

TEMPLATE_TOKEN = re.compile(
    r"<(?=[|｜]|/?(?:system|think|tool_call|start_of_turn|end_of_turn)\b)", re.IGNORECASE
)
LIKE_A_SPEAKER = re.compile(r"[^:：\n]{1,40}[:：](?!//|\d|[()DP]\W|[()DP]$)")
NEEDS_NO_SPACE = re.compile("[@\u3000-\u9fff\uff00-\uffef]")


def note(text: str) -> str:
    """Marks text as the program's own word to the model."""
    return f"⟦{text}⟧"


def defuse(text: str) -> str:
    """Makes others' text unable to pass for a note, or for a chat template's control token."""
    return TEMPLATE_TOKEN.sub(
        "‹", text.replace("⟦", "[").replace("⟧", "]").replace("〚", "[").replace("〛", "]")
    )


def contain(text: str) -> str:
    """Defuses others' text, and makes it unable to start a line."""
    return "\n| ".join(defuse(text).splitlines())


def quoted(heading: str, texts: Iterable[str]) -> str:
    lines = contain("\n".join(texts))
    return f"{note(heading)} {lines}"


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


class LineWriter:
    """Writes one stretch of lines, and records in the index what it has shown."""

    def __init__(
        self, line_index: LineIndex, reader: Reader, parents: Mapping[int, Message] | None = None
    ) -> None:
        """`parents` are quoted if a line replies to them and they have not been shown."""
        self._index = line_index
        self._reader = reader
        self._parents = parents or {}
        self._names = Names(reader, line_index.labels)
        handle = re.escape(reader.me.username or YOU)
        self._own_handle = re.compile(rf"@{handle}(?![A-Za-z0-9_])", re.IGNORECASE)
        self._lines: list[str] = []
        self._above: Message | None = None

    def text(self) -> str:
        return "\n".join(self._lines)

    def aside(self, line: str) -> None:
        """Adds a line that is not a message, unless it is empty."""
        if line:
            self._lines.append(line)
            self._above = None

    def quote(self, heading: str, *texts: str) -> None:
        """Adds a note, and after it texts that others wrote."""
        self.aside(quoted(heading, map(self._reader.filter.text, texts)))

    def chat(self, message: Message, limit: int = MESSAGE_TOKENS, *, numbered: bool = True) -> None:
        """Adds the next message of the conversation, or an edit of an earlier one."""
        index = self._index
        message = self._reader.filter.message(message)
        if message.edited and index.newest is not None and message.id <= index.newest:
            self.aside(f"[edited] {self._line(message, limit, above=None)}")
            return
        if self._needs_stamp(message.date):
            self._stamp(message.date, index.stamped)
            index.stamped = message.date
        parent = self._parents.get(message.reply_to) if message.reply_to is not None else None
        if parent and not index.shows(parent.id):
            self.aside(f"[earlier] {self._line(parent, QUOTE_TOKENS, above=None)}")
        if numbered:
            self._lines.append(self._line(message, limit, self._above))
        else:
            self._add_unnumbered(message, limit)
        self._above = message
        index.newest = message.id if index.newest is None else max(index.newest, message.id)
        if index.oldest is None:
            index.oldest = message.id
        index.date = max(index.date, message.date)

    def now(self, clock: float) -> None:
        """Adds the present time, unless the last stamp says the same."""
        index = self._index
        now = max(int(clock), index.date)  # Telegram's dates may be ahead of our clock.
        if now // MINUTE != index.stamped // MINUTE:
            self._stamp(now, index.stamped, with_weekday=True)
            index.stamped = now

    def excerpt(self, messages: Iterable[Message], limit: int) -> None:
        """Adds messages from anywhere in the archive, each stretch under its own time stamp."""
        stamped = 0
        for message in messages:
            if abs(message.date - stamped) >= GAP:
                self._stamp(message.date, stamped)
                stamped = message.date
            self._lines.append(self._line(message, limit, self._above))
            self._above = message
        self._index.stamped = 0  # The next stamp has to say again which day it is.

    def described(self, message: Message) -> None:
        """Adds the description of media that was shown without one."""
        self._index.placeholders.remove(message.id)
        message = self._reader.filter.message(message)
        what = placeholder(message) if message.media else message.text
        self.aside(f"[line {self._index.number(message.id)} is] {contain(what)}")

    def label(self, sender: Sender, *, with_rank: bool = True) -> str:
        """Names a speaker. The first time, it adds their @username and any former name."""
        sender = self._reader.filter.sender(sender)
        is_new = sender.id != self._reader.me.id and not self._index.label_of(sender)
        _, former = self._index.labels.get(sender.id, (None, None))
        label = self._names.label(sender)
        rank = self._reader.rank_of(sender) if label != YOU and (with_rank or is_new) else ""
        remarks = self._introduce(sender, label, former) if is_new else ""
        return " ".join([label, *(f"({words})" for words in (rank, remarks) if words)])

    def _introduce(self, sender: Sender, label: str, former: str | None) -> str:
        remarks = []
        if sender.username:
            self._index.usernames.append(sender.username.lower())
        if sender.username and sender.username.casefold() != label.casefold():
            remarks.append(f"@{sender.username}")
        if sender.kind == "bot":
            remarks.append("a bot")
        if former and former != label:
            remarks.append(f"was {former}")
        return ", ".join(remarks)

    def _needs_stamp(self, date: int) -> bool:
        index = self._index
        if date - max(index.date, index.stamped) >= GAP or abs(date - index.stamped) >= DRIFT:
            return True
        return date > index.stamped and self._time(date).day != self._time(index.stamped).day

    def _stamp(self, date: int, previous: int, *, with_weekday: bool = False) -> None:
        time = self._time(date)
        if time.date() != self._time(previous).date():
            self.aside(f"[{moment(date, self._reader.zone)}]")
        else:
            self.aside(f"[{time:%a %H:%M}]" if with_weekday else f"[{time:%H:%M}]")

    def _time(self, date: int) -> datetime:
        return datetime.fromtimestamp(date, self._reader.zone)

    def _add_unnumbered(self, message: Message, limit: int) -> None:
        """Adds an old message. To save tokens it joins the line above where that is clear."""
        above = self._above
        link = self._link(message, above)
        words = self._words(message, limit)
        if above and ANSWER in self._lines[-1]:
            above = None
        if above and link == ">" and message.sender.id == self._reader.me.id:
            self._join_answer(self._words(above, limit), words)
        elif above and not link and self._goes_on(above, message):
            self._lines[-1] += f" |{words}"
        else:
            speaker = spaced(self.label(message.sender, with_rank=False))
            self._lines.append(f"{speaker}{link}:{words}")
        self._index.unnumbered.append(message.id)

    def _join_answer(self, question: str, answer: str) -> None:
        # The answer shows that the bot was asked, so the mention can go.
        mention = f"@{YOU} "
        bare = spaced(question.removeprefix(mention)) if question.startswith(mention) else question
        self._lines[-1] = f"{self._lines[-1].removesuffix(question)}{bare} {ANSWER}{answer}"

    def _goes_on(self, above: Message, message: Message) -> bool:
        """Whether a message can do without its speaker's name."""
        is_joinable = above.sender == message.sender and not self._index.shows(above.id)
        return is_joinable and not LIKE_A_SPEAKER.match(message.text)

    def _line(self, message: Message, limit: int, above: Message | None) -> str:
        index = self._index
        message = self._reader.filter.message(message)
        number = index.number(message.id)
        if message.media and not message.description and message.id not in index.placeholders:
            index.placeholders.append(message.id)
        speaker = spaced(self.label(message.sender))
        return f"{number}{speaker}{self._link(message, above)}:{self._words(message, limit)}"

    def _link(self, message: Message, above: Message | None) -> str:
        if message.reply_to is None:
            return ""
        if above and above.id == message.reply_to:
            return ">"
        if self._index.shows(message.reply_to):
            return f">{self._index.number(message.reply_to)}"
        return ">?"

    def _words(self, message: Message, limit: int) -> str:
        words = self._own_handle.sub(f"@{YOU}", body(message, limit))
        return spaced(words.replace(ANSWER, "->"))
