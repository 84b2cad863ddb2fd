"""Follows how each chat is set up in Telegram: its timer, its pin, and who may read its past."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import expiries
from tuppence.archive.keys import LOWEST_ID
from tuppence.archive.talk import chats, joins, links, places
from tuppence.archive.talk.chats import state
from tuppence.bot.storing import store_copy
from tuppence.config.files import Config
from tuppence.config.secrets import redacted
from tuppence.core.background import Background
from tuppence.core.chat import DAY, MINUTE, Clock, Place
from tuppence.core.messenger import IncomingMessage, MembersJoined
from tuppence.services.bots import Bot
from tuppence.services.privacy.eraser import Eraser
from tuppence.services.ranks import PATIENCE


@dataclass
class Setups:
    config: Config
    db: Database
    eraser: Eraser
    background: Background
    clock: Clock
    # By chat: the last look-up and its time, and the arrival since which the timer is unknown.
    _looks: dict[int, tuple[asyncio.Task[bool], float]] = field(default_factory=dict)
    _unsure_after: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._heed_setting()
        self.config.on_change(self._heed_setting)

    def look_up(self, bot: Bot, chat: int, fresh_for: float = DAY) -> asyncio.Task[bool]:
        """Asks in the background, if the last answer is too old or none came within a minute."""
        look, began = self._looks.get(chat, (None, 0))
        is_answered = look and look.done() and not look.exception() and look.result()
        if not look or self.clock() - began >= (fresh_for if is_answered else MINUTE):
            self._outdate(chat)
            self._unsure_after.setdefault(chat, state(self.db, chat).arrivals)
            look = self.background.spawn(self._learn(bot, chat))
            self._looks[chat] = look, self.clock()
        return look

    async def ready(self, bot: Bot, place: Place) -> None:
        """Waits a moment for what a turn should know. Telegram reports no unpinning."""
        look = self.look_up(bot, place.chat, MINUTE if places.pinned(self.db, place) else DAY)
        if not look.done():
            await asyncio.wait([look], timeout=PATIENCE)

    def timer_changed(self, chat: int, seconds: int) -> None:
        if self.config.settings.archive.auto_delete:
            expiries.set_timer(self.db, chat, seconds)
            self._unsure_after.pop(chat, None)  # An answer that is on its way may be older.

    def members_joined(self, joined: MembersJoined) -> None:
        joins.add(self.db, joined)
        joins.set_history_shown(self.db, joined.chat, False)  # It may have been hidden since.
        self._outdate(joined.chat)

    def message_pinned(self, bot: Bot, pinned: IncomingMessage) -> None:
        self._pin(bot, pinned)
        self._outdate(pinned.message.chat)

    def _pin(self, bot: Bot, pinned: IncomingMessage) -> None:
        chats.seen(self.db, pinned.message.chat, pinned.chat_title, bot.id)
        store_copy(self.db, bot, pinned, int(self.clock()))
        places.pin(self.db, pinned.message)

    def _outdate(self, chat: int) -> None:
        """Drops the last answer, even if it is still on its way."""
        if chat in self._looks:
            self._looks.pop(chat)[0].cancel()

    def _heed_setting(self) -> None:
        self._looks.clear()
        if not self.config.settings.archive.auto_delete:
            with suppress(StorageError):
                expiries.turn_off(self.db)

    async def _learn(self, bot: Bot, chat: int) -> bool:
        facts = redacted(await bot.messenger.facts(chat), self.config.secrets.redact)
        if not facts or chat in chats.migrations(self.db):
            return False
        with suppress(StorageError), self.db.transaction():
            links.set_public_name(self.db, chat, facts.username)
            joins.set_history_shown(self.db, chat, facts.newcomers_see_history)
            # The timer may have been set before the bot came.
            if self.config.settings.archive.auto_delete and chat in self._unsure_after:
                expiries.set_timer(self.db, chat, facts.timer, self._unsure_after[chat])
            self._unsure_after.pop(chat, None)
            # Telegram names the newest of the pinned messages, so any newer one is pinned no more.
            places.unpin_after(
                self.db, chat, facts.pinned.message.id if facts.pinned else LOWEST_ID
            )
            if facts.pinned:
                self._pin(bot, facts.pinned)
            self.eraser.wake()
            return True
        return False
