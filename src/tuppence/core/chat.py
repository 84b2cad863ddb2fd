"""Chats, senders and messages in our own types. Only `telegram` knows the Bot API's."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Clock = Callable[[], float]
"""Returns the time in Unix seconds. It is passed in, so that a forecast can use virtual time."""

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
ORDINARY_MESSAGES_A_DAY = 500  # in the group that estimates assume

MediaKind = Literal["photo", "sticker", "gif", "video", "voice", "video_note", "audio", "file"]

EARLIER_ERA = 10**9
"""Subtracted from the ids of messages that were numbered in another sequence, such as a group's
before it became a supergroup. So they sort first and collide with nothing. Telegram's exports do
the same."""


class Place(NamedTuple):
    """A chat, or one topic of a forum."""

    chat: int
    topic: int = 0


class ConversationId(NamedTuple):
    """One bot in one place: the identity of a conversation."""

    bot: int
    chat: int
    topic: int = 0

    @property
    def place(self) -> Place:
        return Place(self.chat, self.topic)


class IdRange(NamedTuple):
    """A stretch of one chat's message ids, with both ends."""

    first: int
    last: int

    def holds(self, message: int) -> bool:
        return self.first <= message <= self.last

    def holds_any(self, sorted_ids: Sequence[int]) -> bool:
        position = bisect_left(sorted_ids, self.first)
        return position < len(sorted_ids) and self.holds(sorted_ids[position])


def is_private(chat: int) -> bool:
    return chat > 0


def is_supergroup(chat: int) -> bool:
    """Whether this is a supergroup: the only kind where all accounts agree on message ids."""
    return chat < -(10**12)


def link_to(chat: int, message: int) -> str | None:
    """An address that opens a message for the chat's members. Only a supergroup's own have one."""
    if is_supergroup(chat) and message > 0:
        return f"https://t.me/c/{-chat - 10**12}/{message}"
    return None


@dataclass(frozen=True, slots=True)
class Sender:
    id: int
    name: str
    username: str | None = None
    kind: Literal["person", "bot", "chat"] = "person"  # "chat": an anonymous admin or a channel


@dataclass(frozen=True, slots=True)
class Media:
    """What is known of a message's file without fetching it."""

    kind: MediaKind
    key: str | None = None  # Telegram's file_unique_id, the same for every bot; an import has none
    label: str = ""  # a sticker's emoji, a file's name, a song's title
    mime: str = ""
    size: int = 0
    seconds: int = 0


@dataclass(frozen=True, slots=True)
class FileHandle:
    """How one bot fetches or resends a file. It is useless with another bot's token."""

    file_id: str
    thumbnail_id: str | None = None


@dataclass(frozen=True, slots=True)
class Source:
    """A member whose words or name stand in someone else's message."""

    member: int  # 0 if the messenger does not say
    date: int  # of what they said
    message: int | None = None  # its id, if it is in the same chat
    is_quote: bool = False  # only the message's quote is theirs


@dataclass(slots=True, unsafe_hash=True)
class Message:
    """One message of a chat. Never change it: it is not frozen only because that is slow."""

    chat: int
    topic: int
    id: int
    date: int
    sender: Sender
    text: str  # or the caption; a poll, a location and the like are spelled out in brackets
    reply_to: int | None = None
    quote: str | None = None  # the selected part of what it answers, which may lie in another chat
    forwarded_from: str | None = None
    media: Media | None = None
    description: str | None = None  # of the media, or its transcript
    album: str | None = None
    edited: int = 0  # the date of the last edit

    @property
    def place(self) -> Place:
        return Place(self.chat, self.topic)
