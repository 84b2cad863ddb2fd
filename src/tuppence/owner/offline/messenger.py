"""A messenger in memory, where members speak by a function call."""

import re
from collections.abc import Sequence

from tuppence.core.chat import Clock, FileHandle, Media, Message, Place, Sender
from tuppence.core.messenger import (
    ChatFacts,
    Command,
    Delivered,
    Entity,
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


class MemoryMessenger:
    """It carries text and reactions, and no files."""

    def __init__(self, me: Sender, clock: Clock, transcript: list[Message] | None = None) -> None:
        """Bots in the same chats share a `transcript`. Ids are positions in it, counted from 1."""
        self.me = me
        self._clock = clock
        self.transcript = [] if transcript is None else transcript
        self.posted: list[Part] = []

    def say(
        self,
        sender: Sender,
        text: str,
        reply_to: int | None = None,
        place: Place = GROUP,
        media: Media | None = None,
        date: int | None = None,
    ) -> IncomingMessage:
        """A member's message, as of now or `date`, to be handed to the intake."""
        return IncomingMessage(
            self._record(place, sender, text, reply_to, media, date),
            prose=NOT_PROSE.sub(" ", text),
            mentions=frozenset(name.lower() for name in MENTION.findall(text)),
            parent=self.transcript[reply_to - 1] if reply_to else None,
            command=_command_in(text),
            chat_title="Friends",
        )

    def compose(self, text: str, *, markdown: bool, mentions: Sequence[Entity] = ()) -> list[Text]:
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

    async def is_admin(self, chat: int, user: int) -> bool:
        return False

    async def is_shut_out(self, chat: int, user: int) -> bool:
        return False

    async def facts(self, chat: int) -> ChatFacts | None:
        return ChatFacts()

    async def admins(self, chat: int) -> list[Sender]:
        return []

    async def can_post(self, chat: int) -> bool | None:
        return True

    def _record(
        self,
        place: Place,
        sender: Sender,
        text: str,
        reply_to: int | None,
        media: Media | None = None,
        date: int | None = None,
    ) -> Message:
        number = len(self.transcript) + 1
        date = date or int(self._clock())
        self.transcript.append(Message(*place, number, date, sender, text, reply_to, media=media))
        return self.transcript[-1]


def _command_in(text: str) -> Command | None:
    if not (found := COMMAND.fullmatch(text)):
        return None
    name, bot, argument = found.groups()
    return Command(name.lower(), bot and bot.lower(), argument or "")
