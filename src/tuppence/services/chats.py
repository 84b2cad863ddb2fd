"""The chats that are served, with their settings, under the ids that they have now."""

from collections.abc import Iterator

from tuppence.archive import chats
from tuppence.archive.database import Database
from tuppence.config.settings import BotSettings, ChatSettings, Settings
from tuppence.core.chat import is_supergroup


class Chats:
    """A group that became a supergroup stays served, though the configuration lists its former id."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._defaults = db, settings.defaults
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
        if old in self._chats or new in self._chats:
            chats.migrate(self._db, old, new)
            self._moved[old] = new
            if old in self._chats:
                self._chats.setdefault(new, self._chats.pop(old))

    def bots(self, chat: int) -> list[BotSettings]:
        """Outside supergroups each account numbers messages by itself, so bots cannot share the chat."""
        bots = [self._bots[name] for name in self[chat].bots or self._bots]
        return bots if is_supergroup(chat) else bots[:1]

    def chattiness(self, chat: int, bot: BotSettings) -> float:
        """`/set` outranks the chat's own setting, and that the bot's."""
        choices = chats.state(self._db, chat).chattiness, self[chat].chattiness
        return next((choice for choice in choices if choice is not None), bot.chattiness)

    def is_chatty(self, chat: int) -> bool:
        """Whether any bot may join in unasked."""
        return any(self.chattiness(chat, bot) for bot in self.bots(chat))

    def current_id(self, chat: int) -> int:
        return self._moved.get(chat, chat)

    def __getitem__(self, chat: int) -> ChatSettings:
        return self._chats[self.current_id(chat)]

    def __contains__(self, chat: int) -> bool:
        return chat in self._chats

    def __iter__(self) -> Iterator[int]:
        return iter(self._chats)

    def __len__(self) -> int:
        return len(self._chats)
