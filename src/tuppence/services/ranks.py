"""Who is an owner or an admin in each chat, as far as a model needs to know.

It is only for marks in the prompt. A command that needs a rank asks Telegram itself.
"""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from tuppence.archive import messages
from tuppence.archive.database import Database
from tuppence.core.chat import MINUTE, Clock, is_private
from tuppence.core.messenger import Messenger, Unavailable

FRESH_FOR = 10 * MINUTE
PATIENCE = 2  # seconds that an answer waits for Telegram's list
NAME_SOUGHT_IN = 3000  # of a chat's newest messages


class ChatRanks(NamedTuple):
    owners: Mapping[int, str]  # their names in the chat, or "", by id
    admins: Collection[int] = ()


class Ranks:
    def __init__(self, db: Database, owners: Collection[int], clock: Clock) -> None:
        self._db = db
        self._clock = clock
        self._unknown = ChatRanks(dict.fromkeys(owners, ""))
        self._known: dict[int, ChatRanks] = {}
        self._asked_at: dict[int, float] = {}

    def __getitem__(self, chat: int) -> ChatRanks:
        return self._known.get(chat, self._unknown)

    async def refresh(self, chat: int, messenger: Messenger) -> None:
        """Asks Telegram again if it is time. Without an answer, the last one stands."""
        now = self._clock()
        if is_private(chat) or abs(now - self._asked_at.get(chat, 0)) < FRESH_FOR:
            return
        self._asked_at[chat] = now
        admins = self[chat].admins
        names: dict[int, str] = {}
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(PATIENCE):
                names = {admin.id: admin.name for admin in await messenger.admins(chat)}
            admins = {chat, *names}  # An anonymous admin speaks under the chat's own id.
        owners = {
            owner: names.get(owner) or messages.latest_name(self._db, chat, owner, NAME_SOUGHT_IN)
            for owner in self._unknown.owners
        }
        self._known[chat] = ChatRanks(owners, admins)
