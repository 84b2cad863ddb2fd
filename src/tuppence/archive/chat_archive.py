"""One chat's part of the archive. A tool reads through this, so it cannot reach another chat."""

from collections.abc import Collection

from tuppence.archive import chats, messages, search
from tuppence.archive.database import Database
from tuppence.archive.search import Found, Query
from tuppence.core.chat import Message


class ChatArchive:
    """It returns only messages that a model may see."""

    def __init__(self, db: Database, chat: int) -> None:
        self._db = db
        self._chat = chat

    @property
    def slot(self) -> int:
        """A number for the chat that stays the same when its id changes."""
        current_id = chats.migrations(self._db).get(self._chat, self._chat)
        return chats.state(self._db, current_id).slot

    def get(self, ids: Collection[int]) -> dict[int, Message]:
        return messages.get(self._db, self._chat, ids)

    def search(self, query: Query, limit: int) -> Found:
        return search.search(self._db, self._chat, query, limit)

    def around(self, message: int, limit: int) -> Found:
        return search.around(self._db, self._chat, message, limit)

    def thread(self, message: int, limit: int) -> Found:
        return search.thread(self._db, self._chat, message, limit)

    def members_called(self, name: str) -> tuple[int, ...]:
        return search.members(self._db, self._chat, name)
