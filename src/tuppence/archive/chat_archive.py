"""One chat's part of the archive. A tool reads through this, so it cannot reach another chat."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import TypeVar

from tuppence.archive.database import SEARCHES, Arguments, Database, in_thread
from tuppence.archive.keys import LOWEST_ID
from tuppence.archive.searching import search
from tuppence.archive.searching.search import Found, Query
from tuppence.archive.talk import chat_table, chats, messages
from tuppence.archive.talk.chat_table import ChatTable
from tuppence.core.chat import Message

T = TypeVar("T")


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
            await in_thread(SEARCHES, self._db, chat_table.remove_copies, self._chat)
        return self.slot

    def get(self, ids: Collection[int]) -> dict[int, Message]:
        """For lines that the model has been shown, so `earliest` does not apply."""
        return messages.get(self._db, self._chat, ids)

    async def read(
        self, look_up: Callable[[Database, Query, *Arguments], T], query: Query, *more: *Arguments
    ) -> T:
        """Calls one of the searches in a thread, with the query kept to what may be read here."""
        query = replace(query, chat=self._chat, earliest=self.earliest)
        return await in_thread(SEARCHES, self._db, look_up, query, *more)

    async def find(
        self,
        look_up: Callable[[Database, Query, *Arguments], Found],
        query: Query,
        *more: *Arguments,
    ) -> Found:
        """Does `read`, then gets the results again: one may have been hidden meanwhile."""
        found = await self.read(look_up, query, *more)
        now = self.get([each.id for each in found.messages])
        return found._replace(messages=[now[each.id] for each in found.messages if each.id in now])

    async def table(self, since: float, zone: tzinfo) -> ChatTable:
        """For a command in the workspace. Copies that it keeps go when one of the messages does."""
        extent = self._chat, since, self.earliest, zone
        table = await in_thread(SEARCHES, self._db, chat_table.read, *extent)
        chat_table.note_export(self._db, self._chat, table.ids)
        return table

    async def still_stands(self, table: ChatTable) -> bool:
        """False if a message was hidden while a command had the table. Its copies then go."""
        stands = await in_thread(SEARCHES, self._db, messages.all_visible, self._chat, table.ids)
        if not stands:
            chat_table.remove_copies(self._db, self._chat)
        return stands

    def members_called(self, name: str) -> tuple[int, ...]:
        return search.members(self._db, self._chat, name)
