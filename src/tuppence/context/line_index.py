"""Which messages an epoch has shown, under which line numbers and names."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from tuppence.core.chat import IdRange, Sender


@dataclass
class LineIndex:
    # Message ids by line number, from 1. Chat lines, quotes, look-ups and the bot's own posts share
    # this one sequence, so a number is one token long and never means two things.
    lines: list[int] = field(default_factory=list)
    # The opening's older messages, and what scripts found.
    unnumbered: list[int] = field(default_factory=list)
    # By sender: their name, and our label for it.
    labels: dict[int, tuple[str, str]] = field(default_factory=dict)
    usernames: list[str] = field(default_factory=list)  # of those senders, in lower case
    newest: int | None = None  # the highest message id shown as a chat line
    date: int = 0  # of that message
    stamped: int = 0  # the date in the last time stamp
    # Messages whose media was shown undescribed.
    placeholders: list[int] = field(default_factory=list)
    # Messages whose description a turn did not get in time.
    awaited: list[int] = field(default_factory=list)
    stickers: list[str] = field(default_factory=list)  # media keys by sticker number, from 1
    pins: list[int] = field(default_factory=list)
    documents: list[int] = field(default_factory=list)  # of which it has shown anything
    passages: list[int] = field(default_factory=list)  # the keys of those that were looked up
    holds_documents: bool = False  # All their text is in the prefix.
    # Messages that were shown only through what a model wrote about them, as in a task's result.
    drawn_on: list[IdRange] = field(default_factory=list)
    # Members whose reminders or lore it has shown.
    notes_for: list[int] = field(default_factory=list)
    summarised: IdRange | None = None  # the messages of its topic that its summaries draw on
    # Set while the epoch lacks a summary that reaches up to this message id.
    summary_owed_through: int | None = None
    oldest: int | None = None  # the first message id shown as a chat line
    # What the model was last told: the pinned message, the topic's name, and who joined late.
    pinned: int | None = None
    topic_name: str = ""
    joins: list[int] = field(default_factory=list)  # by the ids of their messages

    def __post_init__(self) -> None:
        self._numbers = {message: number for number, message in enumerate(self.lines, 1)}

    def shows(self, message: int) -> bool:
        return message in self._numbers

    def number(self, message: int) -> int:
        """The message's line number. It gets the next one if it has none."""
        if message not in self._numbers:
            self.lines.append(message)
            self._numbers[message] = len(self.lines)
        return self._numbers[message]

    def numbers(self, messages: Iterable[int | None]) -> list[int]:
        """The line numbers of these messages, in order."""
        return sorted(self.number(message) for message in messages if message is not None)

    def add_unnumbered(self, messages: Iterable[int]) -> None:
        """Notes messages that the model may have seen, though under no number."""
        known = set(self.unnumbered)
        self.unnumbered += [message for message in messages if message not in known]

    def add_summarised(self, ids: IdRange) -> None:
        ends = (*ids, *(self.summarised or ()))
        self.summarised = IdRange(min(ends), max(ends))

    def message_at(self, number: int) -> int | None:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else None

    def shown_after(self, lines: int) -> list[int]:
        """The messages added since it had so many numbered lines."""
        return self.lines[lines:] if lines else sorted({*self.unnumbered, *self.lines})

    def recent_talk(self) -> set[int]:
        """The shown messages, except older ones that were only looked up or quoted."""
        if self.oldest is None:
            return set()
        return {message for message in (*self.unnumbered, *self.lines) if message >= self.oldest}

    def scratch(self) -> "LineIndex":
        """A copy to write on for trial."""
        labels = {**self.labels}
        return replace(self, lines=[*self.lines], labels=labels, usernames=[], placeholders=[])

    def label_of(self, sender: Sender) -> str | None:
        name, label = self.labels.get(sender.id, (None, None))
        return label if name == sender.name else None
