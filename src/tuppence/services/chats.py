"""The chats that are served: their settings, and whether a bot may speak in them."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from tuppence.archive import chats
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings, ChatSettings, Settings
from tuppence.core.chat import ConversationId, is_supergroup
from tuppence.services import forgetting


class Chats:
    """Maps each served chat's current id to its settings.

    A group that became a supergroup stays served, though the configuration lists its former id.
    """

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._defaults = settings.defaults
        self._bots = {bot.name: bot for bot in settings.bots}
        self._overrides = {chat.id: chat for chat in settings.chats}
        self._chats: dict[int, ChatSettings] = {}
        self._moved = chats.migrations(db)
        for chat in settings.telegram.chats:
            self.add(chat)

    def add(self, chat: int) -> None:
        own = self._overrides.get(chat) or ChatSettings(id=chat)
        inherited = {key: value for key, value in self._defaults if key not in own.model_fields_set}
        self._chats[self.current_id(chat)] = own.model_copy(update=inherited)

    def migrate(self, old: int, new: int) -> None:
        """Follows a group that has become a supergroup."""
        if old not in self._chats and new not in self._chats:
            return
        with self._db.transaction():
            if chats.migrate(self._db, old, new):
                forgetting.end_epochs(self._db, new, "the group became a supergroup")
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
        bots = [self._bots[name] for name in self[chat].bots or self._bots]
        return bots if is_supergroup(chat) else bots[:1]

    def chattiness(self, chat: int, bot: BotSettings) -> float:
        """How readily a bot joins in. `/set` outranks the chat's setting, and that the bot's."""
        choices = chats.state(self._db, chat).chattiness, self[chat].chattiness
        return next((choice for choice in choices if choice is not None), bot.chattiness)

    def is_chatty(self, chat: int) -> bool:
        """Whether any bot may join in unasked."""
        return any(self.chattiness(chat, bot) for bot in self.bots(chat))

    def is_paused(self, chat: int) -> bool:
        return chats.state(self._db, chat).paused

    def blocked_reason(self, conversation: ConversationId) -> AttentionReason | None:
        """Why the bot may say nothing at all there, or None if it may speak."""
        if self.is_paused(conversation.chat):
            return AttentionReason.PAUSED
        muted_since = chats.standings(self._db, conversation.chat).get(conversation.bot)
        return None if muted_since is None else AttentionReason.MUTED

    def zone(self, chat: int) -> ZoneInfo:
        return ZoneInfo(self[chat].timezone)

    def phrase(self, chat: int, key: str, /, **blanks: object) -> str:
        """Fixed words in the chat's language, or in the default one if it is not served."""
        settings = self._chats.get(self.current_id(chat), self._defaults)
        return phrase(settings.language, key, **blanks)

    def __getitem__(self, chat: int) -> ChatSettings:
        return self._chats[self.current_id(chat)]

    def __contains__(self, chat: int) -> bool:
        return chat in self._chats

    def __iter__(self) -> Iterator[int]:
        return iter(self._chats)

    def __len__(self) -> int:
        return len(self._chats)
