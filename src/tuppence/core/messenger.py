"""The messenger's interface: the events that it reports, and the parts that it can post."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from tuppence.core.chat import FileHandle, Media, Message, Place, Sender, Source
from tuppence.core.errors import ToolFailure

LARGEST_DOWNLOAD = 20 * 2**20  # Telegram's limit for bots
FIRST_WHISPER = 2 * 10**9
"""A whisper is a member's reply to a post that only they see, and only the bot sees it. It has no
id in the chat, so it is given one from here up, above all real ones. It is never archived."""


def is_whisper(message: int | None) -> bool:
    return (message or 0) >= FIRST_WHISPER


@dataclass(frozen=True)
class TimeStamp:
    """A time that the messenger has shown."""

    date: float
    seen: float  # by `time.monotonic`

    @property
    def now(self) -> float:
        """The messenger's time by now, whatever has happened to this machine's clock."""
        return self.date + time.monotonic() - self.seen


@dataclass(frozen=True)
class Command:
    name: str  # lower case, without the slash
    bot: str | None  # the lower-case username after the @
    argument: str


@dataclass(frozen=True)
class IncomingMessage:
    """A new message, or an edited one if `message.edited` is set."""

    message: Message
    # The sender's own words, without links, handles and code. Only here does a name call a bot.
    prose: str = ""
    # Lower-case usernames, and the ids of users who have none.
    mentions: frozenset[str | int] = frozenset()
    parent: Message | None = None  # what it replies to
    command: Command | None = None
    handle: FileHandle | None = None
    parent_handle: FileHandle | None = None
    chat_title: str = ""
    sources: tuple[Source, ...] = ()  # of a forward, a join line, or a quote from elsewhere
    parent_sources: tuple[Source, ...] = ()
    removed: int | None = None  # the member whom the sender has just removed from the chat
    topic_name: str = ""  # the name that its topic began with. Only a `TopicNamed` is up to date.
    is_in_forum: bool = False
    clock_lead: float = 0  # seconds by which our clock is ahead of the one that dated it

    @property
    def last_date(self) -> int:
        """When it was sent, or last edited."""
        return max(self.message.date, self.message.edited)


@dataclass(frozen=True)
class Migrated:
    """A group became a supergroup, under a new id."""

    old: int
    new: int


@dataclass(frozen=True)
class PostingRightChanged:
    """The bot was added, removed, muted or unmuted."""

    chat: int
    can_post: bool
    added_by: int | None = None  # the user who has just brought it into a group
    chat_title: str = ""


@dataclass(frozen=True)
class MembersJoined:
    """It comes just before the message that says so in words."""

    chat: int
    message: int
    date: int
    members: tuple[int, ...]


@dataclass(frozen=True)
class MessagePinned:
    """Telegram tells of no unpinning. `ChatFacts` has what is pinned now."""

    pinned: IncomingMessage


@dataclass(frozen=True)
class TopicNamed:
    """A forum's topic was made or renamed."""

    place: Place
    name: str


@dataclass(frozen=True)
class PollCounted:
    """A poll's votes. They come by themselves, or with a message that holds the poll."""

    poll: str  # its id
    votes: str  # such as "Ramen: 3 / Pizza: 1; 4 voted"; empty if none are known
    is_closed: bool
    chat: int | None = None
    message: int | None = None


@dataclass(frozen=True)
class Voted:
    """A member voted in one of the bot's polls that shows names."""

    poll: str
    voter: Sender
    options: tuple[int, ...]  # counted from 0; none if they took their vote back


@dataclass(frozen=True)
class Reacted:
    """A member changed their reactions to a message."""

    chat: int
    message: int
    member: int
    date: int
    emoji: frozenset[str]  # all that they have on it now


@dataclass(frozen=True)
class ButtonPressed:
    """Someone pressed a button under one of the bot's posts."""

    id: str
    chat: int
    message: int
    member: int
    data: str  # A client may send any data at all, not only a button's.


@dataclass(frozen=True)
class TimerChanged:
    """The chat's messages are deleted after so many seconds from now on; with 0, never."""

    chat: int
    seconds: int


Event = (
    IncomingMessage
    | Migrated
    | PostingRightChanged
    | MembersJoined
    | MessagePinned
    | TopicNamed
    | PollCounted
    | Voted
    | Reacted
    | ButtonPressed
    | TimerChanged
)


@dataclass(frozen=True)
class Entity:
    """A style, link or mention that covers a span of a text."""

    type: str
    offset: int  # in UTF-16 units, as is the length
    length: int
    url: str | None = None
    language: str | None = None
    user: int | None = None  # whom a "text_mention" names

    @property
    def end(self) -> int:
        return self.offset + self.length


@dataclass(frozen=True)
class Button:
    label: str
    data: str  # at most 64 bytes, which come back when it is pressed


Keyboard = tuple[tuple[Button, ...], ...]
"""Rows of buttons."""


@dataclass(frozen=True)
class Text:
    text: str
    entities: tuple[Entity, ...] = ()
    kind: Literal["text"] = "text"
    only_for: int | None = None  # the one member who sees it, where that can be; elsewhere all do
    buttons: Keyboard = ()
    wants_reply: bool = False  # It opens the reader's box for a reply, and can have no buttons.
    is_silent: bool = False  # It makes no sound on members' phones.


@dataclass(frozen=True)
class Sticker:
    file_id: str
    kind: Literal["sticker"] = "sticker"
    is_silent: bool = False


@dataclass(frozen=True)
class Reaction:
    emoji: str
    message: int
    kind: Literal["reaction"] = "reaction"


@dataclass(frozen=True)
class Edit:
    """New words for a text that the bot has posted."""

    message: int
    words: Text
    kind: Literal["edit"] = "edit"


@dataclass(frozen=True)
class Deletion:
    """Takes one of the bot's posts out of the chat. Telegram allows that for 48 hours."""

    message: int
    kind: Literal["deletion"] = "deletion"


@dataclass(frozen=True)
class Poll:
    question: str
    options: tuple[str, ...]
    allows_several: bool = False
    shows_names: bool = False
    open_for: int | None = None  # seconds
    kind: Literal["poll"] = "poll"


@dataclass(frozen=True)
class TextFile:
    """A document that holds only text. Unlike an `Upload`, it can wait in the archive."""

    name: str
    text: str
    kind: Literal["text file"] = "text file"


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Upload:
    """One photo, animation or document, or an album of up to ten photos."""

    files: tuple[File, ...]
    kind: Literal["upload"] = "upload"
    is_silent: bool = False


Part = Text | Sticker | Reaction | Edit | Deletion | Poll | TextFile | Upload
"""What one request to the messenger can post."""


@dataclass(frozen=True)
class Delivered:
    # Empty for a reaction, an edit, a deletion, or what only one member sees.
    messages: tuple[Message, ...] = ()
    poll: str | None = None  # the id under which a poll's votes will come


@dataclass(frozen=True)
class TryLater:
    """Certainly not posted, and worth another try."""

    reason: str
    seconds: float | None = None  # how long the messenger asked us to wait


@dataclass(frozen=True)
class Refused:
    """Certainly not posted, and another try would fare no better."""

    reason: str
    muted: bool = False  # the bot may post nothing at all in this chat
    is_closed: bool = False  # the topic is closed or deleted


@dataclass(frozen=True)
class Unknown:
    """It may have arrived; a retry could post it twice."""

    reason: str


Outcome = Delivered | TryLater | Refused | Unknown | Migrated


@dataclass(frozen=True)
class ChatFacts:
    # False also where Telegram does not say: in a basic group, or to a bot that is no admin.
    newcomers_see_history: bool = True
    username: str | None = None  # its public name
    pinned: IncomingMessage | None = None  # the newest of its pinned messages
    timer: int = 0  # seconds after which its messages are deleted


class Unavailable(ToolFailure):
    """The messenger could not fetch or accept something. The message holds no secret."""


class Messenger(Protocol):
    """One bot's account. Methods raise nothing but what they name."""

    me: Sender

    def compose(self, text: str, *, markdown: bool) -> list[Text]:
        """Splits text of any length into parts that fit. Blank text gives none.

        Together they ping at most ten people, and no link in them poses as another address.
        In Markdown, `<details>…</details>` is a folded quote, and a very long text gets one by
        itself. Other text stays as it is, but for its ||spoilers|| and ~~strikes~~.
        """

    def pack(self, files: Sequence[File]) -> list[Upload]:
        """Groups files into the fewest posts. Raises `Unavailable` for an empty or huge one."""

    async def reaction(self, chat: int, emoji: str, message: int) -> Reaction:
        """The chat's nearest reaction to `emoji`. If none is near, raises `Unavailable`."""

    async def post(self, place: Place, part: Part, reply_to: int | None) -> Outcome:
        """Makes one attempt to post the part."""

    async def show_typing(self, place: Place) -> None: ...

    async def answer_press(self, press: str, text: str) -> None:
        """Ends a pressed button's spinning, and flashes the text if there is any."""

    async def download(self, file_id: str) -> bytes:
        """Fetches a file's content. Raises `Unavailable`."""

    async def sticker_set(self, name: str) -> list[tuple[Media, FileHandle]]:
        """Lists the stickers of a set. Raises `Unavailable`."""

    async def hears_all(self, chat: int) -> bool:
        """Whether the bot gets every message of the chat. Privacy mode hides even mentions."""

    async def is_shut_out(self, chat: int, user: int) -> bool:
        """Whether the user is banned from the chat or has left it. False when it is not known."""

    async def facts(self, chat: int) -> ChatFacts | None:
        """Asks how the chat is set up now. None if it cannot be found out."""

    async def admins(self, chat: int) -> list[Sender]:
        """Lists a group's admins. Raises `Unavailable`."""

    async def can_post(self, chat: int) -> bool | None:
        """Whether the bot may post in the chat. None when it cannot be found out."""
