"""One chat's part of the archive. A tool reads through this, so it cannot reach another chat."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TypeVar, TypeVarTuple

from tuppence.archive import chat_table, chats, messages
from tuppence.archive.chat_table import ChatTable
from tuppence.archive.database import Database
from tuppence.archive.keys import LOWEST_ID
from tuppence.archive.searching import search
from tuppence.archive.searching.recall import Circumstances, recall
from tuppence.archive.searching.search import Counts, Found, Query
from tuppence.archive.threads import SEARCHES, in_thread
from tuppence.core.chat import Message

T = TypeVar("T")
More = TypeVarTuple("More")


@dataclass(frozen=True)
class ChatArchive:
    """Reads and searches one chat. It returns only messages that a model may see."""

    _db: Database
    _chat: int
    earliest: int = LOWEST_ID  # Nothing below this id is looked up: an asker joined only then.

    @property
    def is_limited(self) -> bool:
        return self.earliest > LOWEST_ID

    @property
    def slot(self) -> int:
        """A number for the chat that stays the same when its id changes."""
        current_id = chats.migrations(self._db).get(self._chat, self._chat)
        return chats.state(self._db, current_id).slot

    async def workspace(self) -> int:
        """The slot of the workspace, once no table is left there that reaches too far back."""
        if chat_table.was_exported(self._db, self._chat, before=self.earliest):
            await self._in_thread(chat_table.remove_copies)
        return self.slot

    def get(self, ids: Collection[int]) -> dict[int, Message]:
        """For lines that the model has been shown, so `earliest` does not apply."""
        return messages.get(self._db, self._chat, ids)

    async def search(self, query: Query, limit: int) -> Found:
        return await self._find(search.search, replace(query, earliest=self.earliest), limit)

    async def recall(self, query: Query, given: Circumstances, limit: int) -> Found:
        return await self._find(recall, replace(query, earliest=self.earliest), given, limit)

    async def around(self, message: int, limit: int) -> Found:
        return await self._find(search.around, message, limit)

    async def thread(self, message: int, limit: int) -> Found:
        return await self._find(search.thread, message, limit)

    async def count(self, query: Query, zone: tzinfo) -> Counts:
        return await self._in_thread(search.count, replace(query, earliest=self.earliest), zone)

    async def table(self, since: float, zone: tzinfo) -> ChatTable:
        """For a command in the workspace. Copies that it keeps go when one of the messages does."""
        table = await self._in_thread(chat_table.read, since, self.earliest, zone)
        chat_table.note_export(self._db, self._chat, table.ids)
        return table

    async def still_stands(self, table: ChatTable) -> bool:
        """False if a message was hidden while a command had the table. Its copies then go."""
        stands = await self._in_thread(messages.all_visible, table.ids)
        if not stands:
            chat_table.remove_copies(self._db, self._chat)
        return stands

    def members_called(self, name: str) -> tuple[int, ...]:
        return search.members(self._db, self._chat, name)

    async def _find(self, look_up: Callable[[Database, int, *More], Found], *more: *More) -> Found:
        """Looks in a thread, then reads the results again: one may have been hidden meanwhile."""
        found = await self._in_thread(look_up, *more)
        now = self.get([each.id for each in found.messages if each.id >= self.earliest])
        return found._replace(messages=[now[each.id] for each in found.messages if each.id in now])

    async def _in_thread(self, read: Callable[[Database, int, *More], T], *more: *More) -> T:
        return await in_thread(SEARCHES, self._db, lambda db: read(db, self._chat, *more))
