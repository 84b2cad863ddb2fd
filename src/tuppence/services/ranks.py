"""Who is an owner or an admin in each chat."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.archive.database import Database
from tuppence.archive.talk import messages
from tuppence.core.chat import MINUTE, Clock, Message, is_private
from tuppence.core.messenger import Messenger, Unavailable

FRESH_FOR_A_PROMPT = 10 * MINUTE
FRESH_FOR_A_COMMAND = 30  # seconds, like the next
PATIENCE = 2  # for Telegram's answer. A turn or a batch of updates is waiting.


class ChatRanks(NamedTuple):
    owners: Mapping[int, str]  # their names in the chat, or "", by id
    admins: Collection[int] = ()
    asked_at: float = 0
    was_answered: bool = False  # else the admins are those of an earlier answer


@dataclass
class Ranks:
    db: Database
    owners: Collection[int]
    clock: Clock
    _known: dict[int, ChatRanks] = field(default_factory=dict)
    _asking: dict[int, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def __getitem__(self, chat: int) -> ChatRanks:
        return self._known.get(chat) or ChatRanks(dict.fromkeys(self.owners, ""))

    def is_owner(self, message: Message) -> bool:
        return message.sender.kind == "person" and message.sender.id in self.owners

    async def is_admin(self, message: Message, messenger: Messenger) -> bool:
        """Whether the sender may give an admin's command now. An owner may."""
        # The chat's own id is that of an anonymous admin, or of a private chat's user.
        if message.sender.id == message.chat or self.is_owner(message):
            return True
        ranks = await self.refresh(message.chat, messenger, FRESH_FOR_A_COMMAND)
        return ranks.was_answered and message.sender.id in ranks.admins

    async def refresh(
        self, chat: int, messenger: Messenger, fresh_for: float = FRESH_FOR_A_PROMPT
    ) -> ChatRanks:
        """Asks Telegram again if it is time."""
        async with self._asking[chat]:
            if is_private(chat) or abs(self.clock() - self[chat].asked_at) < fresh_for:
                return self[chat]
            names: dict[int, str] = {}
            admins = None
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(PATIENCE):
                    names = {admin.id: admin.name for admin in await messenger.admins(chat)}
                admins = {chat, *names}  # An anonymous admin speaks under the chat's own id.
            owners = {
                id: names.get(id) or messages.latest_name(self.db, chat, id) for id in self.owners
            }
            ranks = ChatRanks(owners, admins or self[chat].admins, self.clock(), bool(admins))
            self._known[chat] = ranks
            return ranks
