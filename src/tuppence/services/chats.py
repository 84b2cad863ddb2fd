"""The chats that are served: their settings, and whether a bot may speak in them."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from tuppence.archive.database import Database
from tuppence.archive.talk import chats, renumbering
from tuppence.archive.work.conversations import Ending
from tuppence.archive.work.verdicts import AttentionReason
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings, ChatSettings, Mode, Settings
from tuppence.core.chat import ConversationId, Place, is_private, is_supergroup
from tuppence.services.privacy import forgetting

GENERAL = 1  # the number in the link of a forum's first topic, which we call 0


class Chats:
    """Maps each served chat's current id to its settings.

    A group that became a supergroup stays served, though the configuration lists its former id.
    An owner's private chat is served unlisted: it is `in` this, but not iterated or counted.
    """

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._moved = chats.migrations(db)
        self._chats: dict[int, ChatSettings] = {}
        self._owners: dict[int, ChatSettings] = {}
        self._former: dict[int, ChatSettings] = {}  # for work that was under way in a removed chat
        self.reconfigure(settings)

    def reconfigure(self, settings: Settings) -> None:
        self._former |= self._owners | self._chats
        self._defaults = settings.defaults
        self._bots = {bot.name: bot for bot in settings.bots}
        self._overrides = {chat.id: chat for chat in settings.chats}
        self._owners = {
            owner: self._settings_of(owner)
            for owner in settings.telegram.owners
            if is_private(owner)
        }
        self._chats = {self.current_id(id): self._settings_of(id) for id in settings.telegram.chats}
        self._former = {chat: own for chat, own in self._former.items() if chat not in self}

    def _settings_of(self, chat: int) -> ChatSettings:
        own = self._overrides.get(chat) or ChatSettings(id=chat)
        inherited = {key: value for key, value in self._defaults if key not in own.model_fields_set}
        return own.model_copy(update=inherited)

    def is_owners(self, chat: int) -> bool:
        """Whether this is an owner's private chat."""
        return chat in self._owners

    def with_owners(self) -> list[int]:
        """Every served chat, listed or not."""
        return list(self._chats | self._owners)

    @property
    def groups(self) -> list[int]:
        """The listed chats, without the owners' own."""
        return [chat for chat in self._chats if chat not in self._owners]

    def migrate(self, old: int, new: int) -> None:
        """Follows a group that has become a supergroup."""
        if old not in self._chats and new not in self._chats:
            return
        with self._db.transaction():
            if renumbering.migrate(self._db, old, new):
                forgetting.end_epochs(self._db, new, Ending.OTHER)
        self._moved[old] = new
        if old in self._chats:
            self._chats.setdefault(new, self._chats.pop(old))

    def current_id(self, chat: int) -> int:
        return self._moved.get(chat, chat)

    def current(self, conversation: ConversationId) -> ConversationId:
        """The conversation under the id that its chat has now."""
        return conversation._replace(chat=self.current_id(conversation.chat))

    def bots(self, chat: int) -> list[BotSettings]:
        """The bots that serve a chat.

        Outside supergroups each account numbers messages by itself, so only one bot can.
        """
        named = [self._bots[name] for name in self[chat].bots if name in self._bots]
        bots = named or list(self._bots.values())
        return bots if is_supergroup(chat) else bots[:1]

    def chattiness(self, chat: int, bot: BotSettings) -> float:
        """How readily a bot joins in. The chat's setting outranks the bot's."""
        own = self[chat].chattiness
        return 0 if bot.mentions_only else bot.chattiness if own is None else own

    def mode(self, place: Place) -> Mode:
        settings = self[place.chat]
        return settings.topics.get(str(place.topic or GENERAL), settings.mode)

    def is_desk(self, place: Place) -> bool:
        return self.mode(place) == "help"

    def listeners(self, place: Place) -> list[BotSettings]:
        """The bots that may speak there without being named."""
        mode = self.mode(place)
        return [
            bot
            for bot in self.bots(place.chat)
            if (mode == "chat" and self.chattiness(place.chat, bot))
            or (mode == "help" and not bot.mentions_only)
        ]

    def is_paused(self, chat: int) -> bool:
        return chats.state(self._db, chat).paused

    def blocked_reason(self, conversation: ConversationId) -> AttentionReason | None:
        """Why the bot may say nothing at all there, or None if it may speak."""
        if self.current_id(conversation.chat) in self._former:
            return AttentionReason.MUTED
        if self.is_paused(conversation.chat):
            return AttentionReason.PAUSED
        muted_since = chats.standings(self._db, conversation.chat).get(conversation.bot)
        return None if muted_since is None else AttentionReason.MUTED

    def title(self, chat: int) -> str:
        """What the chat is called, or its id until something has been said in it."""
        title = chats.state(self._db, self.current_id(chat)).title or str(chat)
        return f"👤 {title}" if is_private(chat) else title

    def searched_from(self, owner: int) -> int | None:
        """The group that an owner has opened to their private chat, if any."""
        picked = self[owner].searches if self.is_owners(owner) else None
        return self.current_id(picked) if picked and self.current_id(picked) in self else None

    def zone(self, chat: int) -> ZoneInfo:
        return ZoneInfo(self[chat].timezone)

    def phrase(self, chat: int, key: str, /, **blanks: object) -> str:
        """Fixed words in the chat's language, or in the default one if it is not served."""
        settings = self[chat] if self.current_id(chat) in self else self._defaults
        return phrase(settings.language, key, **blanks)

    def __getitem__(self, chat: int) -> ChatSettings:
        chat = self.current_id(chat)
        return self._chats.get(chat) or self._owners.get(chat) or self._former[chat]

    def __contains__(self, chat: int) -> bool:
        return chat in self._chats or chat in self._owners

    def __iter__(self) -> Iterator[int]:
        return iter(self._chats)

    def __len__(self) -> int:
        return len(self._chats)
