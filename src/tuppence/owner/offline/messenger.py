"""A messenger in memory, where members speak by a function call."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tuppence.core.chat import Clock, FileHandle, Media, Message, Place, Sender
from tuppence.core.messenger import (
    ChatFacts,
    Command,
    Delivered,
    File,
    IncomingMessage,
    Outcome,
    Part,
    Reaction,
    Text,
    Unavailable,
    Upload,
)

GROUP = Place(-1001234567890)
MENTION = re.compile(r"(?<!\w)@(\w+)", re.ASCII)
COMMAND = re.compile(r"/([A-Za-z0-9_]+)(?:@(\w+))?(?:\s+(.*))?", re.DOTALL)
NOT_PROSE = re.compile(r"https?://\S+|@\w+|`[^`]*`", re.ASCII)
NO_FILES = "this chat has no files"


@dataclass(eq=False)
class MemoryMessenger:
    """It carries text and reactions, and no files."""

    me: Sender
    clock: Clock
    # Bots in the same chats share it. Ids are positions in it, counted from 1.
    transcript: list[Message] = field(default_factory=list)
    posted: list[Part] = field(default_factory=list)
    admin_list: Sequence[Sender] = ()
    pinned: IncomingMessage | None = None

    def say(
        self,
        sender: Sender,
        text: str,
        reply_to: int | None = None,
        place: Place = GROUP,
        media: Media | None = None,
    ) -> IncomingMessage:
        """A member's message, as of now, to be handed to the intake."""
        return IncomingMessage(
            self._record(place, sender, text, reply_to, media=media),
            prose=NOT_PROSE.sub(" ", text),
            mentions=frozenset(MENTION.findall(text.lower())),
            parent=self.transcript[reply_to - 1] if reply_to else None,
            command=_command_in(text),
            chat_title="Friends",
        )

    def compose(self, text: str, *, markdown: bool) -> list[Text]:
        return [Text(text.strip())] if text.strip() else []

    def pack(self, files: Sequence[File]) -> list[Upload]:
        if files:
            raise Unavailable(NO_FILES)
        return []

    async def reaction(self, chat: int, emoji: str, message: int) -> Reaction:
        return Reaction(emoji, message)

    async def post(self, place: Place, part: Part, reply_to: int | None) -> Outcome:
        self.posted.append(part)
        if not isinstance(part, Text):
            return Delivered()
        return Delivered((self._record(place, self.me, part.text, reply_to),))

    async def show_typing(self, place: Place) -> None:
        pass

    async def answer_press(self, press: str, text: str) -> None:
        pass

    async def download(self, file_id: str) -> bytes:
        raise Unavailable(NO_FILES)

    async def sticker_set(self, name: str) -> list[tuple[Media, FileHandle]]:
        raise Unavailable(NO_FILES)

    async def hears_all(self, chat: int) -> bool:
        return True

    async def is_shut_out(self, chat: int, user: int) -> bool:
        return False

    async def facts(self, chat: int) -> ChatFacts | None:
        return ChatFacts(pinned=self.pinned)

    async def admins(self, chat: int) -> list[Sender]:
        return list(self.admin_list)

    async def can_post(self, chat: int) -> bool | None:
        return True

    def _record(self, place: Place, *parts: Any, **more: Any) -> Message:
        number = len(self.transcript) + 1
        self.transcript.append(Message(*place, number, int(self.clock()), *parts, **more))
        return self.transcript[-1]


def _command_in(text: str) -> Command | None:
    if not (found := COMMAND.fullmatch(text)):
        return None
    name, bot, argument = found.groups()
    return Command(name.lower(), bot and bot.lower(), argument or "")
