"""What an epoch has shown so far, so that later lines can lean on it."""

from dataclasses import dataclass, field

from tuppence.core.chat import Sender


@dataclass
class LineIndex:
    # Message ids by line number, from 1. Chat lines, quotes, look-ups and the bot's own posts share this one
    # sequence, so a number is one token long and never means two things.
    lines: list[int] = field(default_factory=list)
    unnumbered: list[int] = field(
        default_factory=list
    )  # the opening's older messages, and what scripts found
    labels: dict[int, tuple[str, str]] = field(
        default_factory=dict
    )  # by sender: their name, and our label for it
    newest: int | None = None  # the highest message id shown as a chat line
    date: int = 0  # of that message
    stamped: int = 0  # the date in the last time stamp
    placeholders: list[int] = field(
        default_factory=list
    )  # messages whose media was shown undescribed
    awaited: list[int] = field(
        default_factory=list
    )  # messages whose description a turn did not get in time
    stickers: list[str] = field(default_factory=list)  # media keys by sticker number, from 1
    pins: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._numbers = {message: number for number, message in enumerate(self.lines, 1)}

    def shows(self, message: int) -> bool:
        return message in self._numbers

    def number(self, message: int) -> int:
        """Its line number, given now if it has none."""
        if message not in self._numbers:
            self.lines.append(message)
            self._numbers[message] = len(self.lines)
        return self._numbers[message]

    def message_at(self, number: int) -> int | None:
        return self.lines[number - 1] if 0 < number <= len(self.lines) else None

    def shown_after(self, lines: int) -> list[int]:
        """The messages added since it had so many numbered lines."""
        return self.lines[lines:] if lines else sorted({*self.unnumbered, *self.lines})

    def label_of(self, sender: Sender) -> str | None:
        name, label = self.labels.get(sender.id, (None, None))
        return label if name == sender.name else None
