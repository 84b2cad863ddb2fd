"""Stores one incoming message, and sees to what its edit or its chat's auto-delete timer erases."""

import logging
from contextlib import suppress

from tuppence.archive import files, messages
from tuppence.archive.chats import seen, set_muted
from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import borrowings, expiry
from tuppence.archive.messages import Stored
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import DAY, MINUTE, Clock, is_private
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser

log = logging.getLogger(__name__)


class Storing:
    def __init__(
        self,
        config: Config,
        db: Database,
        eraser: Eraser,
        disruptions: Disruptions,
        background: Background,
        clock: Clock,
    ) -> None:
        self._config = config
        self._db = db
        self._eraser = eraser
        self._disruptions = disruptions
        self._background = background
        self._clock = clock
        self._next_look: dict[int, float] = {}  # by chat: when to ask for its timer again
        self._unsure_after: dict[int, int] = {}  # by chat: the arrival since which it is unknown
        self._heed_setting()
        config.on_change(self._heed_setting)

    @property
    def _follows_timers(self) -> bool:
        return self._config.settings.archive.auto_delete

    def store(self, bot: Bot, incoming: IncomingMessage, *, hidden: bool) -> Stored:
        """Runs within the batch's transaction."""
        db = self._db
        message = incoming.message
        self._look_up_timer(bot, message.chat)
        seen(db, message.chat, incoming.chat_title, bot.id)
        if is_private(message.chat):  # Telegram does not report a first /start as an unblocking.
            set_muted(db, message.chat, bot.id, None)
        if incoming.parent and not messages.as_stored(db, message.chat, incoming.parent.id):
            with borrowings.storing(db, incoming.parent, incoming.parent_sources) as parent:
                messages.store_parent(db, parent)
            expiry.start_timer(db, message.chat, parent.id, message.date)
        old = messages.as_stored(db, message.chat, message.id) if message.edited else None
        with borrowings.storing(db, message, incoming.sources) as admitted:
            stored = messages.store(db, admitted, hidden=hidden)
        if old and stored is Stored.EDITED:
            loss = forgetting.forget_old_words(db, old, message, self._clock())
            self._disruptions.charge(message, loss)
        carriers = (message, incoming.handle), (incoming.parent, incoming.parent_handle)
        for carrier, handle in carriers:
            # An erased message must not get its file back.
            if carrier and handle and messages.all_visible(db, carrier.chat, [carrier.id]):
                files.keep_handle(db, bot.id, carrier.media, handle)
        self._eraser.wake()
        return stored

    def timer_changed(self, chat: int, seconds: int) -> None:
        if self._follows_timers:
            expiry.set_timer(self._db, chat, seconds)
            self._unsure_after.pop(chat, None)  # An answer that is on its way may be older.

    def _heed_setting(self) -> None:
        if not self._follows_timers:
            self._next_look.clear()
            self._unsure_after.clear()
            with suppress(StorageError):
                expiry.turn_off(self._db)

    def _look_up_timer(self, bot: Bot, chat: int) -> None:
        """Asks once a day, in the background: the timer may have been set before the bot came."""
        if self._follows_timers and self._clock() >= self._next_look.get(chat, 0):
            self._next_look[chat] = self._clock() + MINUTE
            self._unsure_after.setdefault(chat, expiry.arrivals(self._db, chat))
            self._background.spawn(self._ask_for_timer(bot, chat))

    async def _ask_for_timer(self, bot: Bot, chat: int) -> None:
        seconds = await bot.messenger.auto_delete_timer(chat)
        if seconds is None or chat not in self._unsure_after:
            return
        try:
            if seconds != expiry.timer(self._db, chat):
                expiry.set_timer(self._db, chat, seconds, self._unsure_after[chat])
                self._eraser.wake()
        except StorageError as error:
            log.warning("chat %s: its auto-delete timer has to wait: %s", chat, error)
        else:
            del self._unsure_after[chat]
            self._next_look[chat] = self._clock() + DAY
