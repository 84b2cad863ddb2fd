"""Finishes erasures in the background of a running bot, and carries out those that fall due."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import confirmations, expiries, purging
from tuppence.archive.work import endings, posts
from tuppence.archive.work.conversations import Ending
from tuppence.core.background import wait_for_event
from tuppence.core.chat import DAY, MINUTE, Clock, ConversationId
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.services.alerts import Alerts
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting

# A purge rewrites the whole archive while replies wait, so nobody may cause them at will.
PURGE_INTERVAL = 10 * MINUTE  # between two that members asked for
UNASKED_PURGE_INTERVAL = 30 * MINUTE  # after any other, for edits and expired messages
RETRY_PAUSE = 10  # seconds
SHORTEST_SLEEP = 1
LONGEST_SLEEP = MINUTE  # while something is to come: timers do not notice the clock being set


@dataclass
class Eraser:
    db: Database
    chats: Chats
    bots: Bots
    outbox: Outbox
    alerts: Alerts
    clock: Clock
    sure_time: Clock  # never ahead of the true time, whatever this machine's clock says
    _woken: asyncio.Event = field(default_factory=asyncio.Event)
    _holdup: str = ""  # why erasures could not go on
    # In the event loop's time. A purge that nobody asked for holds up none that somebody does.
    _next_purge: float = 0
    _next_asked_purge: float = 0
    _is_asked: bool = False

    def wake(self) -> None:
        """Makes the eraser look in the archive for new work."""
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self._work()
                self._report_holdup()
                self._holdup = ""
                await wait_for_event(self._woken, self._pause())
            except (StorageError, OwnerError) as error:
                log.warning("an erasure has to wait: %s", error)
                self._holdup = str(error)
                with suppress(StorageError):
                    self._report_holdup()
                await asyncio.sleep(RETRY_PAUSE)

    async def _work(self) -> None:
        db = self.db
        now = self.clock()
        owed = confirmations.owed(db)  # Later ones may be for erasures that this round misses.
        while (end := endings.next_end(db)) and end[0] <= now:
            with db.transaction():
                endings.end_epoch(db, end[1], Ending.REMOVED)
                purging.request(db, purging.AFTER_ANY_COPY)
        if (due := expiries.next_due(db)) and due <= now and due <= (sure := self.sure_time()):
            await forgetting.erase_expired(db, sure)
        await forgetting.delete_erased_rows(db)
        if owed:
            self._is_asked = True
            self._next_purge = self._next_asked_purge
        is_wiped = await self._purge_if_allowed()
        for confirmation in owed:
            self._confirm(confirmation, is_wiped)

    def _confirm(self, owed: confirmations.Confirmation, is_wiped: bool) -> None:
        bot, chat, topic, command, reader, phrase = owed
        keys = [phrase] if is_wiped else [phrase, "erased-soon"]
        text = "\n".join(self.chats.phrase(chat, key) for key in keys)
        with self.db.transaction():
            confirmations.remove(self.db, owed)
            if bot in self.bots and chat in self.chats:
                key = f"{posts.COMMAND}{chat} {command} erased"
                conversation = ConversationId(bot, chat, topic)
                self.outbox.notify(key, conversation, text, command, only_for=reader)

    async def _purge_if_allowed(self) -> bool:
        """Wipes deleted bytes, unless it did so lately. Returns whether all are wiped now."""
        now = asyncio.get_running_loop().time()
        if purging.is_wanted(self.db):
            if now < self._next_purge:
                return False
            await purging.purge(self.db)
            self._next_purge = now + UNASKED_PURGE_INTERVAL
            if self._is_asked:
                self._next_asked_purge = now + PURGE_INTERVAL
        self._is_asked = False
        return True

    def _pause(self) -> float | None:
        """How long nothing is due, in seconds. None if nothing is to come."""
        end = endings.next_end(self.db)
        times = expiries.next_due(self.db), end and end[0]
        pauses = [min(time - self.clock(), LONGEST_SLEEP) for time in times if time]
        if purging.is_wanted(self.db):
            pauses.append(self._next_purge - asyncio.get_running_loop().time())
        return max(min(pauses), SHORTEST_SLEEP) if pauses else None

    def _report_holdup(self) -> None:
        """Tells the owners, once a day. On a full disk that works only once there is room again."""
        if self._holdup:
            self.alerts.tell(f"erasure {self.clock() // DAY}", "alert-erasure", cause=self._holdup)
